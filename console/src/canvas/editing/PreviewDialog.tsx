import type { ReactNode } from "react";
import { useAction, useRead } from "../../api/queries";
import { explain } from "../../forms/problems";
import { Dialog } from "../../ui/Dialog";
import { Loading } from "../../ui/QueryResult";
import type { Plan } from "../plan";
import { EditPreview } from "./EditPreview";
import type { Edit } from "./links";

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
  const action = useAction("apply_edits");
  const result = dryRun.error ? undefined : dryRun.data;

  function onSuccess() {
    onClose();
    onDone?.();
  }

  function submit() {
    if (result?.preview) action.mutate({ ...request, expected_revision: result.preview.base_revision }, { onSuccess });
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
