import type { Schemas } from "../api/client";
import { Field } from "../ui/Field";

export type Values = Record<string, string>;

/** A copy of `values` with one value set, or removed if it is empty. */
export function withValue(values: Values, name: string, value: string): Values {
  return Object.fromEntries(Object.entries({ ...values, [name]: value }).filter(([, each]) => each));
}

interface Props {
  steps: Schemas["OutlinedStep"][];
  values: Values;
  onChange: (values: Values) => void;
}

/** A picker for each of these switches. One that is left alone is decided by the run. */
export function ChoiceFields({ steps, values, onChange }: Props) {
  return steps.map(({ id, title, type, question, routes, asks_person }) => (
    <Field key={id} label={type === "routing" ? "Route" : title} hint={question}>
      <select value={values[id] ?? ""} onChange={({ target }) => onChange(withValue(values, id, target.value))}>
        <option value="">{asks_person ? "Ask a person" : "Let the run decide"}</option>
        {routes.map(({ route_id, route_name }) => (
          <option key={route_id} value={route_id}>
            {route_name || route_id}
          </option>
        ))}
      </select>
    </Field>
  ));
}
