import "./RunOptions.css";
import type { Schemas } from "../../api/client";
import { useIdentity } from "../../api/permissions";
import { ChoiceFields, type Values, withValue } from "../../routes/ChoiceFields";
import { Badge } from "../../ui/Badge";
import { Field } from "../../ui/Field";

export interface Options {
  route_selections: Values;
  human_inputs: Values;
  variables: Values;
  unattended: boolean;
}

export const NO_OPTIONS: Options = { route_selections: {}, human_inputs: {}, variables: {}, unattended: false };

interface Props {
  outline: Schemas["Outline"];
  /** The placeholder of a variable's field: the value that it gets if the field is left empty. */
  fallback: (variable: Schemas["Outline"]["variables"][number]) => string | undefined;
  options: Options;
  onChange: (options: Options) => void;
}

/** The fields for a new or forked run: routes, variables and answers given in advance. */
export function RunOptions({ outline, fallback, options, onChange }: Props) {
  const { name: user = "", permissions = [] } = useIdentity() ?? {};
  const mayDecide = ({ approvers }: Schemas["OutlinedStep"]) =>
    !approvers.length || approvers.includes(user) || permissions.includes("administer");
  const ofType = (type: string) => outline.steps.filter((step) => step.type === type && mayDecide(step));
  const choices = {
    values: options.route_selections,
    onChange: (route_selections: Values) => onChange({ ...options, route_selections }),
  };
  // The count stays in view when the section is folded, because each of these can skip a person.
  const decided =
    ofType("branch").filter(({ id }) => id in options.route_selections).length +
    Object.keys(options.human_inputs).length +
    Number(options.unattended);
  const text = (part: "variables" | "human_inputs", name: string, placeholder?: string) => (
    <input
      placeholder={placeholder}
      value={options[part][name] ?? ""}
      onChange={({ target }) => onChange({ ...options, [part]: withValue(options[part], name, target.value) })}
    />
  );
  return (
    <>
      <ChoiceFields steps={ofType("routing")} {...choices} />
      {outline.variables.map((variable) => (
        <Field key={variable.name} label={<code>{variable.name}</code>} hint={variable.description}>
          {text("variables", variable.name, fallback(variable))}
        </Field>
      ))}
      <details className="run-options">
        <summary className="muted">Decide in advance {decided > 0 && <Badge tone="warn">{decided} set</Badge>}</summary>
        <div className="stack">
          <ChoiceFields steps={ofType("branch")} {...choices} />
          {ofType("human_input").map(({ id, question }) => (
            <Field key={id} label={id} hint={question}>
              {text("human_inputs", id, "Ask a person")}
            </Field>
          ))}
          <label className="row">
            <input
              type="checkbox"
              checked={options.unattended}
              onChange={({ target }) => onChange({ ...options, unattended: target.checked })}
            />
            Never wait for a person: take defaults, or fail
          </label>
        </div>
      </details>
    </>
  );
}
