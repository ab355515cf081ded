import { Plus } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { call, type Schemas } from "../../api/client";
import { useIdentity } from "../../api/permissions";
import { refreshAll } from "../../api/queries";
import { asId } from "../../canvas/editing/ids";
import { useDraft } from "../../lib/drafts";
import { builderLink, workflowLink, workflowName } from "../../lib/links";
import { ActionDialog, DialogButton } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";
import { showError } from "../../ui/Toasts";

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
  const [name = "", setName] = useDraft<string>("", "new workflow");
  const folder = asId(name.trim());
  const [template, setTemplate] = useState("");
  async function open(created: Schemas["Created"]) {
    setName(undefined);
    const named = { workflow: created.folder, label: name.trim(), reason: "Named in the console." };
    if (template || named.label !== folder) await call("update_workflow_config", named).then(refreshAll, showError);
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
      <Field label="Name" hint={name.trim() && `Its files will be in the folder ${folder}.`}>
        <input required placeholder="Weekly report" value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <Field label="Start from">
        <select value={template} onChange={({ target }) => setTemplate(target.value)}>
          <option value="">An empty plan</option>
          {templates.map((id) => (
            <option key={id} value={id}>
              The example “{id}”
            </option>
          ))}
        </select>
      </Field>
    </ActionDialog>
  );
}
