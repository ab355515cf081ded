import { KeyRound, Plus, Trash2 } from "lucide-react";
import { call } from "../../api/client";
import { useRead } from "../../api/queries";
import { FormDialog } from "../../forms/Forms";
import { type ControlProps, useFields, type Values } from "../../forms/fields";
import { refuseTaken } from "../../forms/problems";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { QueryResult } from "../../ui/QueryResult";
import { showSuccess } from "../../ui/Toasts";
import { ListCard, ListRow } from "./EntryList";

const INTRO = "All workflows share these. A step gets one only if its settings name it. A value is never shown again.";

export function Secrets() {
  return (
    <QueryResult query={useRead("list_secrets", {})}>
      {({ secrets }) => (
        <ListCard
          title="Secrets"
          intro={INTRO}
          add={
            <DialogButton label="New secret" icon={Plus} operation="set_secret">
              {(close) => <SecretDialog taken={secrets} onClose={close} />}
            </DialogButton>
          }
        >
          {secrets.map((name) => (
            <ListRow key={name} name={name}>
              <DialogButton label="Replace" icon={KeyRound} variant="quiet" operation="set_secret">
                {(close) => <SecretDialog existing={name} onClose={close} />}
              </DialogButton>
              <Confirm
                label="Delete"
                icon={Trash2}
                variant="quiet"
                title={`Delete the secret ${name}?`}
                submitLabel="Delete it"
                operation="delete_secret"
                args={{ name }}
              >
                <p>Whatever uses it, in any workflow, fails until it is set again. This cannot be undone.</p>
              </Confirm>
            </ListRow>
          ))}
        </ListCard>
      )}
    </QueryResult>
  );
}

function SecretDialog({ existing, taken = [], onClose }: { existing?: string; taken?: string[]; onClose: () => void }) {
  const fields = useFields("set_secret", {
    name: { hidden: Boolean(existing), hint: "Capital letters, digits and _, such as CRM_TOKEN." },
    value: { control: (props) => <SecretInput {...props} /> },
  });
  async function save({ name = existing, value }: Values) {
    refuseTaken("name", name, taken);
    // A pasted value often brings a line break with it.
    await call("set_secret", { name: String(name), value: String(value ?? "").replace(/\n$/, "") });
    showSuccess(`${name} is stored.`);
  }
  const title = existing ? `Replace ${existing}` : "New secret";
  return <FormDialog submitLabel="Store it" saved={{}} {...{ title, fields, save, onClose }} />;
}

/** A password input would drop the line breaks of a private key. */
function SecretInput({ field, value, onChange }: ControlProps) {
  return (
    <textarea
      required
      className="mono secret-input"
      aria-label={field.label}
      autoComplete="off"
      autoCapitalize="off"
      spellCheck={false}
      value={String(value ?? "")}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}
