import { ApiError, call } from "../../api/client";
import { refreshAll } from "../../api/queries";
import type { Edit } from "./links";
import type { Details } from "./stepFields";

interface Save {
  workflow: string;
  stepId: string;
  edits: Edit[];
  reason: string;
  /** Whether the step still has the values that the page shows for what is being replaced. */
  isAsShown: (current: Details) => boolean;
}

/** Saves edits to one step. Changes made meanwhile to anything else do not stop it. It ends once the page is fresh. */
export async function saveStep({ workflow, stepId, edits, reason, isAsShown }: Save) {
  try {
    const current = await call("get_step", { workflow, step_id: stepId });
    if (!isAsShown(current)) throw new ApiError("stale-revision", "The step has changed.");
    return await call("apply_edits", { workflow, edits, reason, expected_revision: current.revision });
  } finally {
    await refreshAll();
  }
}
