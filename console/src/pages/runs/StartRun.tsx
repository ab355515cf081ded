import { Play } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { useRead } from "../../api/queries";
import { UnsavedNotice } from "../../canvas/editing/Unsaved";
import { useWorkflowLabel } from "../../lib/labels";
import { runLink, workflowLink } from "../../lib/links";
import { ActionDialog, DialogButton } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";
import { QueryResult } from "../../ui/QueryResult";
import { UnsavedSettings } from "../settings/UnsavedSettings";
import { NO_OPTIONS, type Options, RunOptions } from "./RunOptions";

interface Request extends Options {
  group_names: string[];
}

export function StartRun({ workflow, variant = "primary" }: { workflow: string; variant?: "primary" | "plain" }) {
  return (
    <DialogButton label="Run" icon={Play} variant={variant} operation="run_groups">
      {(close) => <StartRunDialog workflow={workflow} onClose={close} />}
    </DialogButton>
  );
}

function StartRunDialog({ workflow, onClose }: { workflow: string; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [request, setRequest] = useState<Request>({ ...NO_OPTIONS, group_names: [] });
  return (
    <ActionDialog
      onClose={onClose}
      title={`Run ${useWorkflowLabel(workflow)}`}
      submitLabel="Start run"
      operation="run_groups"
      args={{ workflow, ...request }}
      onDone={({ runs: [first, second] }) =>
        navigate(first && !second ? runLink(first.run_id) : workflowLink(workflow, "runs"))
      }
    >
      <UnsavedNotice workflow={workflow} onFollow={onClose} />
      <UnsavedSettings workflow={workflow} onFollow={onClose} />
      <Fields workflow={workflow} request={request} onChange={(changes) => setRequest({ ...request, ...changes })} />
    </ActionDialog>
  );
}

interface FieldsProps {
  workflow: string;
  request: Request;
  onChange: (changes: Partial<Request>) => void;
}

function Fields({ workflow, request, onChange }: FieldsProps) {
  const [chosen = ""] = request.group_names;
  return (
    <QueryResult query={useRead("get_outline", { workflow })}>
      {(outline) => (
        <>
          {outline.groups.length > 0 && (
            <Field label="Group">
              <select
                value={chosen}
                onChange={({ target }) => onChange({ group_names: target.value ? [target.value] : [] })}
              >
                <option value="">One run for each enabled group</option>
                {outline.groups.map(({ name }) => (
                  <option key={name} value={name}>
                    {name}
                  </option>
                ))}
              </select>
            </Field>
          )}
          <RunOptions
            outline={outline}
            fallback={({ name, value }) =>
              outline.groups.find((group) => group.name === chosen)?.values?.[name] ?? value
            }
            options={request}
            onChange={onChange}
          />
        </>
      )}
    </QueryResult>
  );
}
