import { ApiError, call } from "../../api/client";
import { refreshAll } from "../../api/queries";
import type { Edit } from "./links";

interface Save<Current> {
  workflow: string;
  edits: Edit[];
  reason: string;
  /** Reads the step, or its files, as they are now. */
  read: () => Promise<Current>;
  /** Whether the step still has the values that the page shows for what is being replaced. */
  isAsShown: (current: Current) => boolean;
}

/** Saves edits to one step. Changes made meanwhile to anything else do not stop it. It ends once the page is fresh. */
export async function saveStep<Current extends { revision: string }>({ read, isAsShown, ...request }: Save<Current>) {
  try {
    const current = await read();
    if (!isAsShown(current)) throw new ApiError("stale-revision", "The step has changed.");
    return await call("apply_edits", { ...request, expected_revision: current.revision });
  } finally {
    await refreshAll();
  }
}
