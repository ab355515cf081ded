import { Trash2 } from "lucide-react";
import { useState } from "react";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import type { PanelProps } from "../inspector/Panel";
import type { Plan } from "../plan";
import { targetName } from "./EditPreview";
import { PreviewDialog } from "./PreviewDialog";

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

function DeleteDialog({ workflow, plan, stepId, onSelect, onClose }: Props & { onClose: () => void }) {
  const [{ title }, targets] = [plan.card(stepId), relinkTargets(plan, stepId)];
  const [target, setTarget] = useState(targets[0]);
  const edit = {
    operation: "delete_plan_steps",
    arguments: { deleted_step_ids: [stepId], relink: true, relink_to: target },
  };
  return (
    <PreviewDialog
      {...{ workflow, plan, edit, onClose }}
      title={`Delete ${title}?`}
      submitLabel="Delete"
      reason={`Delete "${title}" in the console`}
      onDone={() => onSelect(undefined)}
    >
      <p className="muted">Its settings and any steps inside it go with it, and its script stays. You can undo this.</p>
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
    </PreviewDialog>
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
