import { Play } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { useRead } from "../../api/queries";
import { UnsavedNotice } from "../../canvas/editing/Unsaved";
import { useRunRefusal } from "../../canvas/findings/LinkedFindings";
import { useWorkflowLabel } from "../../lib/labels";
import { runLink, workflowLink } from "../../lib/links";
import { ActionDialog, DialogButton } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";
import { QueryResult } from "../../ui/QueryResult";
import { UnsavedSettings } from "../settings/UnsavedSettings";
import { InputFiles, type InputFilesForm, useInputFiles } from "./InputFiles";
import { RunOptions, type RunOptionsForm, useRunOptions } from "./RunOptions";

export function StartRun({ workflow, variant = "primary" }: { workflow: string; variant?: "primary" | "plain" }) {
  return (
    <DialogButton label="Run" icon={Play} variant={variant} operation="run_groups">
      {(close) => <StartRunDialog workflow={workflow} onClose={close} />}
    </DialogButton>
  );
}

function StartRunDialog({ workflow, onClose }: { workflow: string; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [group, setGroup] = useState("");
  const form = useRunOptions(workflow, "run");
  const inputs = useInputFiles();
  return (
    <ActionDialog
      onClose={onClose}
      title={`Run ${useWorkflowLabel(workflow)}`}
      submitLabel="Start run"
      operation="run_groups"
      reword={useRunRefusal(workflow, onClose)}
      args={{ workflow, ...form.options, files: inputs.files, group_names: group ? [group] : [] }}
      onDone={({ runs: [first, second] }) => {
        form.discard();
        navigate(first && !second ? runLink(first.run_id) : workflowLink(workflow, "runs"));
      }}
    >
      <UnsavedNotice workflow={workflow} onFollow={onClose} />
      <UnsavedSettings workflow={workflow} onFollow={onClose} />
      <Fields workflow={workflow} form={form} inputs={inputs} chosen={group} onChoose={setGroup} />
    </ActionDialog>
  );
}

interface FieldsProps {
  workflow: string;
  form: RunOptionsForm;
  inputs: InputFilesForm;
  /** The group to run, or none for all of them. */
  chosen: string;
  onChoose: (group: string) => void;
}

function Fields({ workflow, form, inputs, chosen, onChoose }: FieldsProps) {
  return (
    <QueryResult query={useRead("get_outline", { workflow })}>
      {(outline) => (
        <>
          {outline.groups.length > 0 && (
            <Field label="Group">
              <select value={chosen} onChange={({ target }) => onChoose(target.value)}>
                <option value="">One run for each enabled group</option>
                {outline.groups.map(({ name }) => (
                  <option key={name} value={name}>
                    {name}
                  </option>
                ))}
              </select>
            </Field>
          )}
          <InputFiles outline={outline} form={inputs} />
          <RunOptions
            outline={outline}
            fallback={({ name, value }) =>
              outline.groups.find((group) => group.name === chosen)?.values?.[name] ?? value
            }
            form={form}
          />
        </>
      )}
    </QueryResult>
  );
}
