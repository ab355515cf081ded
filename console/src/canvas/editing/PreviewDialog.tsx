import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { type ApiError, call, type Schemas } from "../../api/client";
import { refreshAll, useRead } from "../../api/queries";
import { explain } from "../../forms/problems";
import { isSame } from "../../forms/values";
import { Dialog } from "../../ui/Dialog";
import { Loading } from "../../ui/QueryResult";
import type { Plan } from "../plan";
import { EditPreview, newErrors } from "./EditPreview";
import type { Edit } from "./links";

type Edited = Schemas["Edited"];
type Request = { workflow: string; reason: string; edits: Edit[] };

interface Props {
  workflow: string;
  plan: Plan;
  title: string;
  submitLabel: string;
  /** Undefined while there is nothing to preview. */
  edit: Edit | undefined;
  reason: string;
  onDone?: () => void;
  onClose: () => void;
  children: ReactNode;
}

/** Shows a dry run of an edit, and then makes exactly the edit that was shown. */
export function PreviewDialog({ workflow, plan, title, submitLabel, edit, reason, onDone, onClose, children }: Props) {
  const request = { workflow, reason, edits: edit ? [edit] : [] };
  const options = { refetchInterval: false, staleTime: 0, enabled: Boolean(edit) } as const;
  const dryRun = useRead("apply_edits", { ...request, dry_run: true }, options);
  const action = useMutation({
    mutationFn: (shown: Edited) => applyAsShown(request, shown),
    onSettled: () => void refreshAll(),
  });
  const result = dryRun.error ? undefined : dryRun.data;

  function onSuccess() {
    onClose();
    onDone?.();
  }

  function submit() {
    if (result) action.mutate(result, { onSuccess });
  }

  const error = explain(action.error ?? dryRun.error, [], {}) ?? null;
  return (
    <Dialog
      {...{ title, submitLabel, onClose }}
      action={{ isPending: action.isPending || dryRun.isFetching, error }}
      onSubmit={submit}
    >
      {children}
      {result ? <EditPreview plan={plan} result={result} /> : dryRun.isFetching && <Loading />}
    </Dialog>
  );
}

/** Makes a previewed edit. If the workflow has changed since, it is still made, provided that it has the same effect. */
async function applyAsShown(request: Request, shown: Edited): Promise<Edited> {
  try {
    return await call("apply_edits", { ...request, expected_revision: shown.preview?.base_revision });
  } catch (error) {
    if ((error as ApiError).code !== "stale-revision") throw error;
    const now = await call("apply_edits", { ...request, dry_run: true });
    const { findings } = await call("get_canvas", { workflow: request.workflow });
    const effect = ({ preview }: Edited) => [preview?.flow, preview?.diff.map(({ follows: _, ...change }) => change)];
    const isSameEffect = isSame(effect(now), effect(shown));
    const hasMoved = now.preview?.base_revision !== shown.preview?.base_revision;
    if (!hasMoved || !isSameEffect || newErrors(now.findings, [...findings, ...shown.findings]).length) throw error;
    return applyAsShown(request, now);
  }
}
