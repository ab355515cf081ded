import { Pencil, Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { textField } from "../../forms/controls";
import { FormDialog } from "../../forms/Forms";
import { type FormField, type Overrides, useFields, type Values } from "../../forms/fields";
import { mergePatch } from "../../forms/mergePatch";
import { refuseTaken } from "../../forms/problems";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { Card } from "../../ui/Card";
import type { EntryStorage } from "./entryStorage";
import { fieldsAt } from "./nestedFields";
import { reportEdit, saveEdit } from "./saving";

interface Props {
  workflow: string;
  drafts: string[];
  title: string;
  noun: string;
  intro: string;
  entries: unknown;
  storage: EntryStorage;
  overrides: (entry: Values | undefined) => Overrides;
  shows?: (field: FormField, values: Values) => boolean;
  otherWayToAdd?: ReactNode;
  describe: (entry: Values) => ReactNode;
  actions?: (entry: Values) => ReactNode;
}

/** A list in one of the workflow's files, whose entries are added, edited and deleted by name. */
export function EntryList(props: Props) {
  const { workflow, title, noun, intro, describe, actions } = props;
  const { operation, nameKey, toDelete } = props.storage;
  const add = (
    <>
      {props.otherWayToAdd}
      <DialogButton label={`New ${noun}`} icon={Plus} operation={operation}>
        {(close) => <EntryDialog {...props} onClose={close} />}
      </DialogButton>
    </>
  );
  return (
    <ListCard title={title} intro={intro} add={add}>
      {entriesOf(props.entries).map((entry) => {
        const name = String(entry[nameKey]);
        return (
          <ListRow key={name} name={name} details={describe(entry)}>
            {actions?.(entry)}
            <DialogButton label="Edit" icon={Pencil} variant="quiet" operation={operation}>
              {(close) => <EntryDialog {...props} entry={entry} onClose={close} />}
            </DialogButton>
            <Confirm
              label="Delete"
              icon={Trash2}
              variant="quiet"
              title={`Delete the ${noun} ${name}?`}
              submitLabel="Delete it"
              operation={operation}
              args={{ workflow, ...toDelete(name), reason: `Deleted the ${noun} ${name} in the console.` }}
              onDone={(edited) => reportEdit(workflow, edited)}
            >
              <p>The changelog can bring it back.</p>
            </Confirm>
          </ListRow>
        );
      })}
    </ListCard>
  );
}

/** The objects in a list of a file, which may have been written by hand in any shape. */
export const entriesOf = (list: unknown): Values[] =>
  Array.isArray(list) ? list.filter((entry) => entry && typeof entry === "object") : [];

function EntryDialog(props: Props & { entry?: Values; onClose: () => void }) {
  const { workflow, noun, entry, shows, onClose } = props;
  const [{ operation, path, nameKey, toSave }, overrides] = [props.storage, props.overrides(entry)];
  const { data, error } = useFields(operation, overrides);
  const nameField = { ...textField(nameKey, { label: "Name", ...overrides[nameKey] }), required: true };
  const others = data && fieldsAt(data, path).filter(({ key }) => key !== nameKey);
  const fields = others && (entry ? others : [nameField, ...others]);
  function save(changes: Values, before: Values) {
    const { [nameKey]: typed, ...patch } = mergePatch(before, changes);
    const name = entry ? String(entry[nameKey]) : String(typed ?? "").trim();
    const taken = entriesOf(props.entries).map((each) => String(each[nameKey]));
    if (!entry) refuseTaken(nameKey, name, taken);
    const did = `${entry ? "Edited" : "Added"} the ${noun} ${name}`;
    return saveEdit(operation, workflow, did, toSave(name, patch));
  }
  return (
    <FormDialog
      title={entry ? `Edit ${entry[nameKey]}` : `New ${noun}`}
      submitLabel={entry ? "Save" : "Add it"}
      fields={{ data: fields, error }}
      saved={entry ?? {}}
      draftName={[...props.drafts, noun, String(entry?.[nameKey] ?? "")]}
      {...{ shows, save, onClose }}
    />
  );
}

export function ListCard(props: { title: string; intro: string; add: ReactNode; children: ReactNode[] }) {
  return (
    <Card title={props.title} actions={props.add} flush>
      <ul className="rows" aria-label={props.title}>
        <li className="muted">{props.intro}</li>
        {props.children}
      </ul>
    </Card>
  );
}

/** One entry of a `ListCard`. Its children are its buttons. */
export function ListRow({ name, details, children }: { name: string; details?: ReactNode; children: ReactNode }) {
  return (
    <li className="settings-entry" aria-label={name}>
      <div className="row wrap">
        <strong>{name}</strong>
        <div className="row wrap push">{children}</div>
      </div>
      {details}
    </li>
  );
}
