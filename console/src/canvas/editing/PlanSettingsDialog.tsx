import { call } from "../../api/client";
import { useRead } from "../../api/queries";
import { FormDialog } from "../../forms/Forms";
import { useFields } from "../../forms/fields";
import type { Plan } from "../plan";
import { targetOptions } from "./stepFields";
import { planDraft } from "./Unsaved";

/** Edits the fields of the plan that belong to no step. */
export function PlanSettingsDialog({ workflow, plan, onClose }: { workflow: string; plan: Plan; onClose: () => void }) {
  const topLevel = plan.diagram.nodes.filter(({ parent }) => !parent);
  const options = targetOptions(plan, topLevel).filter(([id]) => id !== "end");
  const fields = useFields("update_plan", {
    inputs: { label: "Input files", hint: "The names of the files that each run is given by whatever starts it." },
    on_failure_step_id: { label: "On any failure", placeholder: "Just fail the run", options },
  });
  const saved = useRead("get_plan", { workflow });
  return (
    <FormDialog
      title="Plan settings"
      submitLabel="Save"
      fields={{ data: saved.data && fields.data, error: saved.error ?? fields.error }}
      saved={saved.data?.plan ?? {}}
      draftName={planDraft(workflow)}
      save={(changes) =>
        call("update_plan", { ...changes, workflow, reason: "Edit the plan's settings in the console" })
      }
      onClose={onClose}
    />
  );
}
