import { useState } from "react";
import { useRead } from "../../api/queries";
import { Field } from "../../ui/Field";
import { ErrorNotice } from "../../ui/Notice";
import type { Edge, Plan } from "../plan";
import { lineName, redirect } from "./links";
import { PreviewDialog } from "./PreviewDialog";
import { targetOptions } from "./stepFields";

interface Props {
  workflow: string;
  plan: Plan;
  line: Edge;
  /** The step on which the line was dropped, if it was dragged. */
  droppedOn?: string;
  onClose: () => void;
}

export function ReconnectDialog({ workflow, plan, line, droppedOn, onClose }: Props) {
  const [target, setTarget] = useState(droppedOn ?? line.target ?? "end");
  const source = useRead("get_step", { workflow, step_id: line.source }, { staleTime: 0 });
  return (
    <PreviewDialog
      {...{ workflow, plan, onClose }}
      title={`Reconnect ${lineName(plan, line)}`}
      submitLabel="Reconnect"
      edit={source.data && redirect(line, source.data.definition, target)}
      reason={`Reconnect ${lineName(plan, line)} in the console`}
    >
      <Field label="It should lead to">
        <select value={target} onChange={(event) => setTarget(event.target.value)}>
          {targetOptions(plan, plan.siblingsOf(line.source)).map(([id, label]) => (
            <option key={String(id)} value={String(id)}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      <ErrorNotice error={source.error} />
    </PreviewDialog>
  );
}
