import { Plus } from "lucide-react";
import { useState } from "react";
import { useCan } from "../../api/permissions";
import { useAction } from "../../api/queries";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import type { Edge, Plan } from "../plan";
import type { PanelProps } from "./Panel";

interface AddProps extends Omit<PanelProps, "stepId"> {
  workflow: string;
  /** The line that the step goes on. An empty plan has none. */
  on?: Edge;
}

export function AddStep(props: AddProps) {
  const [open, setOpen] = useState(false);
  const show = () => setOpen(true);
  if (!useCan("apply_edits")) return null;
  return (
    <div>
      {props.on ? (
        <Button variant="quiet" icon={Plus} aria-label="Add a step after this one" onClick={show} />
      ) : (
        <Button icon={Plus} onClick={show}>
          Add a step
        </Button>
      )}
      {open && <AddDialog {...props} onClose={() => setOpen(false)} />}
    </div>
  );
}

function AddDialog({ workflow, plan, on, onSelect, onClose }: AddProps & { onClose: () => void }) {
  const [id, setId] = useState("");
  const [description, setDescription] = useState("");
  const action = useAction("apply_edits");
  const place = on && { insert_after_step_id: on.source, next_step_id: on.target ?? "end" };
  const add = { operation: "add_message_sequence_step", arguments: { id, description, ...place } };
  const request = { workflow, edits: on ? [add, redirect(plan, on, id)] : [add], reason: `Add "${id}" in the console` };
  const submit = () => action.mutate(request, { onSuccess: () => onSelect(id) });
  return (
    <Dialog title="Add an agent step" submitLabel="Add" action={action} onSubmit={submit} onClose={onClose}>
      <Field label="Id" hint="It also names the step's output folder.">
        <input required className="mono" value={id} onChange={(event) => setId(event.target.value.trim())} />
      </Field>
      <Field label="What should it do?">
        <textarea required rows={4} value={description} onChange={(event) => setDescription(event.target.value)} />
      </Field>
    </Dialog>
  );
}

function redirect(plan: Plan, { source }: Edge, target: string) {
  const operation = `update_${plan.card(source).type}_step`;
  return { operation, arguments: { existing_step_id: source, next_step_id: target } };
}
