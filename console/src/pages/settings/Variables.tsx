import { KeyedInputs, textField } from "../../forms/controls";
import type { Overrides } from "../../forms/fields";
import { pairsOf } from "../../forms/values";
import { Badge } from "../../ui/Badge";
import { Facts } from "../../ui/Card";
import { EntryList, entriesOf } from "./EntryList";
import { inList } from "./entryStorage";
import type { SectionProps } from "./sections";

const VARIABLE: Overrides = {
  name: { hint: "Capital letters, digits and _, such as REGION." },
  value: { multiline: true },
};

const Value = ({ value }: { value: unknown }) => <p className="settings-text">{String(value ?? "")}</p>;

export function Variables({ workflow, drafts, files: { variables: file } }: SectionProps) {
  const known = entriesOf(file.variables).map(({ name, value }) =>
    textField(String(name), { placeholder: String(value ?? "") }),
  );
  const group: Overrides = {
    values: {
      hint: known.length ? "One that is left empty has the variable's own value." : "Add a variable first.",
      control: (props) => <KeyedInputs {...props} known={known} />,
    },
  };
  const shared = { workflow, drafts };
  return (
    <>
      <EntryList
        {...shared}
        title="Variables"
        noun="variable"
        intro="A step uses one as {{NAME}}. Anyone who can see the workflow can read them, so keep passwords as secrets."
        entries={file.variables}
        storage={inList("update_variables", { entries: "variables", deleted: "deleted_variables", nameKey: "name" })}
        overrides={() => VARIABLE}
        describe={({ value, description }) => (
          <>
            <Value value={value} />
            <p className="muted small">{String(description ?? "")}</p>
          </>
        )}
      />
      <EntryList
        {...shared}
        title="Groups"
        noun="group"
        intro="Each enabled group gets a run of its own, with its own values."
        entries={file.groups}
        storage={inList("update_variables", { entries: "groups", deleted: "deleted_groups", nameKey: "name" })}
        overrides={() => group}
        actions={({ enabled }) => enabled === false && <Badge>Disabled</Badge>}
        describe={({ values }) => (
          <Facts facts={pairsOf(values).map(([name, value]) => [name, <Value key={name} value={value} />])} />
        )}
      />
    </>
  );
}
