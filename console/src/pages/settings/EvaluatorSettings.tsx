import { STEP_WORDING } from "../../canvas/editing/wording";
import { FormDialog } from "../../forms/Forms";
import { useFields } from "../../forms/fields";
import { entriesOf } from "./EntryList";
import { valuesAt } from "./nestedFields";
import { saveEdit } from "./saving";
import type { SectionProps } from "./sections";

/** The settings that an evaluation step has in common with the plan's steps. */
export function EvaluatorSettings(props: SectionProps & { stepId: string; onClose: () => void }) {
  const { workflow, files, drafts, stepId, onClose } = props;
  const entry = entriesOf(files.step_config.steps).find(({ id }) => id === stepId);
  return (
    <FormDialog
      title={`Model, tools and access of ${stepId}`}
      submitLabel="Save"
      fields={useFields("update_step_config", { ...STEP_WORDING, step_id: { hidden: true } })}
      saved={valuesAt(entry ?? {}, ["agent_configs"])}
      draftName={[...drafts, "settings", stepId]}
      save={(changes) =>
        saveEdit("update_step_config", workflow, `Edited the settings of ${stepId}`, { ...changes, step_id: stepId })
      }
      onClose={onClose}
    />
  );
}
