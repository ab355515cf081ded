import { useLocation } from "wouter";
import { call } from "../../api/client";
import { FormCard } from "../../forms/Forms";
import { useFields, type Values } from "../../forms/fields";
import { useDiscardDrafts, useMoveDrafts } from "../../lib/drafts";
import { workflowName } from "../../lib/links";
import { saveEdit } from "./saving";
import { type SectionProps, sectionLink } from "./sections";

const HINT = "Its runs and webhooks stay. Its address in the console changes, and so must a step that calls it by id.";

/** The form for a workflow's id. The page's address and the names of its drafts hold the id, so both follow it. */
export function WorkflowId({ workflow, files, drafts }: SectionProps) {
  const [[, navigate], discard, move] = [useLocation(), useDiscardDrafts(), useMoveDrafts()];
  const { data, error } = useFields("update_workflow_config", { id: { hint: HINT, placeholder: "The folder's name" } });
  const draftName = [...drafts, "id"];
  async function save(changes: Values) {
    await saveEdit("update_workflow_config", workflow, "Changed the id", changes);
    const renamed = workflowName(files.folder, (await call("list_workflows", {})).workflows);
    discard(...draftName);
    move(workflow, renamed);
    navigate(sectionLink(renamed, "general"), { replace: true });
  }
  return (
    <FormCard
      title="Identity"
      operation="update_workflow_config"
      fields={{ data: data?.filter(({ key }) => key === "id"), error }}
      saved={files.config}
      {...{ draftName, save }}
    />
  );
}
