import { useState } from "react";
import { useAction, useRead } from "../../api/queries";
import { useFields, type Values } from "../../forms/fields";
import { explain, unplaced } from "../../forms/problems";
import { SchemaFields } from "../../forms/SchemaFields";
import { toArguments } from "../../forms/values";
import { Dialog } from "../../ui/Dialog";
import { QueryResult } from "../../ui/QueryResult";
import type { Plan } from "../plan";
import { targetOptions } from "./stepFields";

/** Edits the fields of the plan that belong to no step. */
export function PlanSettingsDialog({ workflow, plan, onClose }: { workflow: string; plan: Plan; onClose: () => void }) {
  const topLevel = plan.diagram.nodes.filter(({ parent }) => !parent);
  const options = targetOptions(plan, topLevel).filter(([id]) => id !== "end");
  const fields = useFields("update_plan", {
    inputs: { label: "Input files" },
    on_failure_step_id: { label: "On any failure", placeholder: "Just fail the run", options },
  });
  const saved = useRead("get_plan", { workflow });
  const [typed, setTyped] = useState<Values>({});
  const action = useAction("update_plan");
  const [known, values] = [fields.data ?? [], { ...saved.data?.plan, ...typed }];
  const problem = explain(action.error, known, values, "The plan");
  const reason = "Edit the plan's settings in the console";
  return (
    <Dialog
      title="Plan settings"
      submitLabel="Save"
      action={{ isPending: action.isPending, error: unplaced(problem) }}
      onSubmit={() => action.mutate({ workflow, reason, ...toArguments(known, typed) }, { onSuccess: onClose })}
      onClose={onClose}
    >
      <QueryResult query={{ data: saved.data && fields.data, error: saved.error ?? fields.error }}>
        {(fields) => (
          <SchemaFields
            {...{ fields, values, problem }}
            onChange={(key, value) => setTyped({ ...typed, [key]: value })}
          />
        )}
      </QueryResult>
    </Dialog>
  );
}
