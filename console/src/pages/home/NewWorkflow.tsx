import { Plus } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { call, type Schemas } from "../../api/client";
import { useIdentity } from "../../api/permissions";
import { useDraft } from "../../lib/drafts";
import { builderLink, workflowLink, workflowName } from "../../lib/links";
import { ActionDialog, DialogButton } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";

export function NewWorkflow({ templates }: { templates: string[] }) {
  if (useIdentity()?.workflows) return null; // a user who is confined to some workflows can add none
  return (
    <DialogButton label="New workflow" icon={Plus} operation="create_workflow">
      {(close) => <NewWorkflowDialog templates={templates} onClose={close} />}
    </DialogButton>
  );
}

function NewWorkflowDialog({ templates, onClose }: { templates: string[]; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [folder = "", setFolder] = useDraft<string>("", "new workflow");
  const [template, setTemplate] = useState("");
  async function open(created: Schemas["Created"]) {
    setFolder(undefined);
    const workflow = workflowName(created.folder, (await call("list_workflows", {})).workflows);
    navigate(template ? workflowLink(workflow) : builderLink(workflow));
  }
  return (
    <ActionDialog
      onClose={onClose}
      title="New workflow"
      submitLabel="Create"
      operation="create_workflow"
      args={{ workflow: folder, template: template || null, reason: "Created in the console." }}
      onDone={open}
    >
      <Field label="Folder" hint="It is made under the folder that the server was given.">
        <input required placeholder="weekly-report" value={folder} onChange={({ target }) => setFolder(target.value)} />
      </Field>
      <Field label="Start from">
        <select value={template} onChange={({ target }) => setTemplate(target.value)}>
          <option value="">An empty plan</option>
          {templates.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
    </ActionDialog>
  );
}
