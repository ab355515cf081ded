import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { useDraft } from "../../lib/drafts";
import { sentenceCase } from "../../lib/format";
import { ActionDialog } from "../../ui/ActionDialog";
import { Field } from "../../ui/Field";

type Account = Schemas["Account"];
type Settings = Omit<Account, "name">;

const ROLES: Record<Account["role"], string> = {
  viewer: "Reads everything, and changes nothing.",
  approver: "Reads, and answers the questions that are theirs.",
  operator: "Also starts, cancels, resumes and forks runs, and pauses schedules.",
  admin: "Does everything, including edits, Pulse's fixes, secrets and users.",
};

const NEW_USER: Settings = { role: "approver", workflows: null, notify: null, slack_id: null, email: null };

/** A notification URL can hold a password, and access that was once considered must not be granted later unnoticed. */
const KEPT_AS_DRAFT = ["name", "email", "slack_id"];

/** What has been changed in the form of this user, or of a new one. */
function useChanges(user = "") {
  const [draft, setDraft] = useDraft<Partial<Account>>("", "user", user);
  const [changes, setChanges] = useState(draft ?? {});
  function change(more: Partial<Account>) {
    const all = { ...changes, ...more };
    setChanges(all);
    setDraft(Object.fromEntries(Object.entries(all).filter(([key]) => KEPT_AS_DRAFT.includes(key))));
  }
  return { changes, change, discard: () => setDraft(undefined) };
}

export function AddUserDialog(props: { onDone: (user: Schemas["NewToken"]) => void; onClose: () => void }) {
  const { changes, change, discard } = useChanges();
  const user = { name: "", ...NEW_USER, ...changes };
  function onDone(added: Schemas["NewToken"]) {
    discard();
    props.onDone(added);
  }
  return (
    <ActionDialog {...props} title="Add a user" submitLabel="Add" operation="add_user" args={user} onDone={onDone}>
      <Field label="Name" hint="A step's approvers give this name, and it is recorded with all that they do.">
        <input required value={user.name} onChange={({ target }) => change({ name: target.value.trim() })} />
      </Field>
      <SettingFields settings={user} onChange={change} />
    </ActionDialog>
  );
}

/** Only what was changed is sent, because the server never returns a whole notification URL. */
export function EditUserDialog({ user, onClose }: { user: Account; onClose: () => void }) {
  const { changes, change, discard } = useChanges(user.name);
  const args = { name: user.name, ...changes };
  return (
    <ActionDialog
      title={`Edit ${user.name}`}
      submitLabel="Save"
      operation="update_user"
      {...{ args, onClose }}
      onDone={discard}
    >
      <SettingFields settings={{ ...user, ...changes }} onChange={change} />
    </ActionDialog>
  );
}

interface FieldsProps {
  settings: Settings;
  onChange: (changes: Partial<Settings>) => void;
}

function SettingFields({ settings, onChange }: FieldsProps) {
  const text = (key: "notify" | "slack_id" | "email") => (
    <input value={settings[key] ?? ""} onChange={({ target }) => onChange({ [key]: target.value.trim() || null })} />
  );
  return (
    <>
      <Field label="Role" hint={ROLES[settings.role]}>
        <select value={settings.role} onChange={({ target }) => onChange({ role: target.value as Account["role"] })}>
          {Object.keys(ROLES).map((role) => (
            <option key={role} value={role}>
              {sentenceCase(role)}
            </option>
          ))}
        </select>
      </Field>
      <WorkflowChoice settings={settings} onChange={onChange} />
      <Field label="Notification URL" hint="Optional. An Apprise URL, or secret:NAME, that reaches only them.">
        {text("notify")}
      </Field>
      <Field label="Slack member id" hint="Optional. It lets them answer in Slack.">
        {text("slack_id")}
      </Field>
      <Field label="E-mail address" hint="Optional. That of their Slack account, if you give no member id.">
        {text("email")}
      </Field>
    </>
  );
}

function WorkflowChoice({ settings: { workflows: chosen }, onChange }: FieldsProps) {
  const listed = useRead("list_workflows", {}).data?.workflows ?? [];
  const ids = [...new Set([...listed.map(({ id }) => id), ...(chosen ?? [])])];
  return (
    <>
      <label className="row">
        <input type="checkbox" checked={Boolean(chosen)} onChange={() => onChange({ workflows: chosen ? null : [] })} />
        Only some workflows
      </label>
      {chosen && (
        <Field label="Workflows" hint="Hold Ctrl or ⌘ to choose several. They see no other.">
          <select
            multiple
            required
            value={chosen}
            style={{ height: "8em" }}
            onChange={({ target }) => onChange({ workflows: [...target.selectedOptions].map(({ value }) => value) })}
          >
            {ids.map((id) => (
              <option key={id}>{id}</option>
            ))}
          </select>
        </Field>
      )}
    </>
  );
}
