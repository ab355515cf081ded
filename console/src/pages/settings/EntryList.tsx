import { Pencil, Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { FormDialog } from "../../forms/Forms";
import { type Overrides, useFields, type Values } from "../../forms/fields";
import { mergePatch } from "../../forms/mergePatch";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { Card } from "../../ui/Card";
import { fieldsAt } from "./nestedFields";
import { refuseTaken, reportEdit, saveEdit } from "./saving";

interface Props {
  workflow: string;
  drafts: string[];
  title: string;
  noun: string;
  intro: string;
  entries: unknown;
  operation: "update_variables" | "update_evaluation_plan";
  /** The operation's arguments for the entries to add or change, and for the names of those to delete. */
  argument: { entries: string; deleted: string };
  /** The field that names an entry. */
  nameKey: string;
  overrides: (entry: Values | undefined) => Overrides;
  describe: (entry: Values) => ReactNode;
  actions?: (entry: Values) => ReactNode;
}

/** A list in one of the workflow's files, whose entries are added, edited and deleted by name. */
export function EntryList(props: Props) {
  const { workflow, title, noun, intro, operation, argument, nameKey, describe, actions } = props;
  const add = (
    <DialogButton label={`New ${noun}`} icon={Plus} operation={operation}>
      {(close) => <EntryDialog {...props} onClose={close} />}
    </DialogButton>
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
              args={{ workflow, [argument.deleted]: [name], reason: `Deleted the ${noun} ${name} in the console.` }}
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
  const { workflow, noun, operation, argument, nameKey, entry, onClose } = props;
  const { data, error } = useFields(operation, props.overrides(entry));
  const fields = data && fieldsAt(data, [argument.entries]).filter(({ key }) => !entry || key !== nameKey);
  function save(changes: Values, before: Values) {
    const name = (entry ?? changes)[nameKey];
    const taken = entriesOf(props.entries).map((each) => String(each[nameKey]));
    if (!entry) refuseTaken(nameKey, name, taken);
    const patch = { [nameKey]: name, ...mergePatch(before, changes) };
    const did = `${entry ? "Edited" : "Added"} the ${noun} ${name}`;
    return saveEdit(operation, workflow, did, { [argument.entries]: [patch] });
  }
  return (
    <FormDialog
      title={entry ? `Edit ${entry[nameKey]}` : `New ${noun}`}
      submitLabel={entry ? "Save" : "Add it"}
      fields={{ data: fields, error }}
      saved={entry ?? {}}
      draftName={[...props.drafts, noun, String(entry?.[nameKey] ?? "")]}
      {...{ save, onClose }}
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
