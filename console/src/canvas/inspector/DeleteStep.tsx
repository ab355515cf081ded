import { Trash2 } from "lucide-react";
import { useState } from "react";
import { useAction, useRead } from "../../api/queries";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Loading } from "../../ui/QueryResult";
import type { Plan } from "../plan";
import { EditPreview, targetName } from "./EditPreview";
import type { PanelProps } from "./Panel";

type Props = PanelProps & { workflow: string };

export function DeleteStep(props: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button variant="quiet" icon={Trash2} aria-label="Delete this step" onClick={() => setOpen(true)} />
      {open && <DeleteDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

/** Shows a dry run of the deletion, and then makes exactly the edit that was shown. */
function DeleteDialog({ workflow, plan, stepId, onSelect, onClose }: Props & { onClose: () => void }) {
  const targets = relinkTargets(plan, stepId);
  const [target, setTarget] = useState(targets[0]);
  const reason = `Delete "${stepId}" in the console`;
  const request = { workflow, reason, deleted_step_ids: [stepId], relink: true, relink_to: target };
  const dryRun = useRead("delete_plan_steps", { ...request, dry_run: true }, { refetchInterval: false });
  const action = useAction("delete_plan_steps");
  const preview = dryRun.data?.preview;

  function submit() {
    if (!preview) return;
    action.mutate({ ...request, expected_revision: preview.base_revision }, { onSuccess: () => onSelect(undefined) });
  }

  const stale = action.error?.code === "stale-revision";
  const error = stale ? new Error("The workflow changed meanwhile. Check the new flow again.") : action.error;
  return (
    <Dialog
      title={`Delete ${plan.card(stepId).title}?`}
      submitLabel="Delete"
      action={{ isPending: action.isPending || dryRun.isFetching, error: error ?? dryRun.error }}
      onSubmit={submit}
      onClose={onClose}
    >
      {targets.length > 0 && (
        <Field label="What led to it should lead to">
          <select value={target} onChange={(event) => setTarget(event.target.value)}>
            {targets.map((id) => (
              <option key={id} value={id}>
                {targetName(plan, id)}
              </option>
            ))}
          </select>
        </Field>
      )}
      {dryRun.data ? <EditPreview plan={plan} result={dryRun.data} /> : !dryRun.error && <Loading />}
      <p className="muted">Its settings go with it, and its script stays. The changelog can undo this.</p>
    </Dialog>
  );
}

/**
 * Where the links to a deleted choice may go. Ending the run comes first, so that no step loses its approval by
 * default. A step with one way on needs no choice, and a run cannot start at the end.
 */
function relinkTargets(plan: Plan, stepId: string): string[] {
  const choices = plan.edgesFrom(stepId).filter((edge) => edge.choice);
  if (!choices.length) return [];
  const steps = choices.flatMap(({ target }) => (target && target !== stepId ? [target] : []));
  const isFirst = plan.steps[0]?.id === stepId;
  return [...new Set(isFirst && steps.length ? steps : ["end", ...steps])];
}
