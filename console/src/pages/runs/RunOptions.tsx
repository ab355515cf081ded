import "./RunOptions.css";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useIdentity } from "../../api/permissions";
import { useDraft } from "../../lib/drafts";
import { ChoiceFields, type Values, withValue } from "../../routes/ChoiceFields";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { Notice } from "../../ui/Notice";

interface Options {
  route_selections: Values;
  human_inputs: Values;
  variables: Values;
  unattended: boolean;
}

export type RunOptionsForm = ReturnType<typeof useRunOptions>;

/**
 * The options of a run that is about to start. Typed variables are kept as a draft until it does. Routes and answers
 * are not, since one that was left from an earlier use of the dialog could skip a person.
 */
export function useRunOptions(...draftName: string[]) {
  const [decided, setDecided] = useState({ route_selections: {}, human_inputs: {}, unattended: false });
  const [variables, setVariables] = useDraft<Values>(...draftName);
  const [wasRestored] = useState(Boolean(variables));
  function onChange({ variables, ...rest }: Options) {
    setDecided(rest);
    setVariables(Object.keys(variables).length ? variables : undefined);
  }
  const options: Options = { ...decided, variables: variables ?? {} };
  return { options, onChange, isRestored: wasRestored && Boolean(variables), discard: () => setVariables(undefined) };
}

interface Props {
  outline: Schemas["Outline"];
  /** The placeholder of a variable's field: the value that it gets if the field is left empty. */
  fallback: (variable: Schemas["Outline"]["variables"][number]) => string | undefined;
  form: RunOptionsForm;
}

/** The fields for a new or forked run: routes, variables and answers given in advance. */
export function RunOptions({ outline, fallback, form: { options, onChange, isRestored, discard } }: Props) {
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
      {isRestored && (
        <Notice tone="warn">
          <div className="row wrap">
            This run will use what you typed earlier for {Object.keys(options.variables).join(", ")}.
            <Button onClick={discard}>Clear the variables</Button>
          </div>
        </Notice>
      )}
      <details className="run-options">
        <summary className="muted">Decide in advance {decided > 0 && <Badge tone="warn">{decided} set</Badge>}</summary>
        <div className="stack">
          <ChoiceFields steps={ofType("branch")} {...choices} />
          {ofType("human_input").map(({ id, title, question }) => (
            <Field key={id} label={title} hint={question}>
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
