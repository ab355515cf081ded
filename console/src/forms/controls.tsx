/** Controls for `Override.control`, for fields whose choices come from the workflow and not from their schema. */
import type { ControlProps, FormField, Override, Values } from "./fields";
import { SchemaFields } from "./SchemaFields";
import { linesOf } from "./values";

export const textField = (key: string, rest?: Override): FormField => ({
  key,
  label: key,
  required: false,
  ...rest,
  kind: "text",
});

/** Edits a map with one input for each known key. Any other key that it has is shown too, so that it can be cleared. */
export function KeyedInputs({ value, onChange, known }: ControlProps & { known: FormField[] }) {
  const values = (value ?? {}) as Values;
  const others = Object.keys(values).filter((name) => !known.some(({ key }) => key === name));
  const fields = [...known, ...others.map((key) => textField(key))];
  function change(key: string, changed: unknown) {
    onChange(Object.fromEntries(Object.entries({ ...values, [key]: changed }).filter(([, each]) => each !== null)));
  }
  return <SchemaFields {...{ fields, values }} onChange={change} />;
}

/** Edits a list of names. One that is no longer on offer stays visible until it is unticked. */
export function Checkboxes({ value, onChange, names }: Omit<ControlProps, "field"> & { names: string[] }) {
  const chosen = linesOf(value);
  const toggled = (name: string) =>
    chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name];
  return [...new Set([...names, ...chosen])].map((name) => (
    <label key={name} className="row">
      <input type="checkbox" checked={chosen.includes(name)} onChange={() => onChange(toggled(name))} />
      {name}
    </label>
  ));
}

export const isEmpty = (value: unknown) => Object.keys(value ?? {}).length === 0;
