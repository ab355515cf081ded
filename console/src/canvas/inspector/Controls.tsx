import { Plus, X } from "lucide-react";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import type { Plan } from "../plan";
import type { StepField } from "./fields";

export interface Route {
  route_id: string;
  route_name?: string;
  condition?: string;
  next_step_id: string;
}

interface Props {
  plan: Plan;
  stepId: string;
  field: StepField;
  /** The step's choices as they stand in the form. */
  routes: Route[];
  text: string;
  readOnly: boolean;
  onChange: (text: string) => void;
}

/** The input for one field of a step. */
export function Control(props: Props) {
  const { kind, label, hint } = props.field;
  if (kind === "routes") return <Choices {...props} />;
  return (
    <Field label={label} hint={hint}>
      <Input {...props} />
    </Field>
  );
}

function Input({ plan, stepId, field, routes, text, readOnly, onChange }: Props) {
  const bound = {
    value: text,
    disabled: readOnly,
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  switch (field.kind) {
    case "line":
      return <input {...bound} />;
    case "number":
      return <input {...bound} type="number" step="any" />;
    case "text":
      return <textarea {...bound} rows={4} />;
    case "target":
      return <select {...bound}>{options([["", field.unset ?? ""], ...targets(plan, stepId)])}</select>;
    case "select":
      return <select {...bound}>{options(Object.entries(field.options ?? {}))}</select>;
    case "route":
      return (
        <select {...bound}>
          {options([["", "None"], ...routes.map((each) => [each.route_id, each.route_name || each.route_id])])}
        </select>
      );
    default:
      return <textarea {...bound} className="mono" rows={2} spellCheck={false} />;
  }
}

function Choices({ plan, stepId, field, routes, readOnly, onChange }: Props) {
  const save = (routes: Route[]) => onChange(JSON.stringify(routes, null, 2));
  return (
    <fieldset className="choices" disabled={readOnly}>
      <legend>{field.label}</legend>
      {routes.map((route, index) => {
        const name = `Choice ${index + 1}`;
        const bound = (key: keyof Route, label: string) => ({
          "aria-label": `${name}: ${label}`,
          value: route[key] ?? "",
          onChange: ({ target }: { target: { value: string } }) =>
            save(routes.with(index, { ...route, [key]: target.value || undefined })),
        });
        return (
          <div key={name} className="choice">
            <span className="choice-number">{index + 1}</span>
            <input {...bound("route_name", "name")} placeholder="Name" />
            <input {...bound("route_id", "id")} placeholder="id" className="mono" required />
            <Button
              variant="quiet"
              icon={X}
              aria-label={`Remove choice ${index + 1}`}
              onClick={() => save(routes.toSpliced(index, 1))}
            />
            <select {...bound("next_step_id", "leads to")}>{options(targets(plan, stepId))}</select>
            <input {...bound("condition", "when")} placeholder="When to take it" />
          </div>
        );
      })}
      <Button variant="quiet" icon={Plus} onClick={() => save([...routes, { route_id: "", next_step_id: "end" }])}>
        Add a choice
      </Button>
    </fieldset>
  );
}

function targets(plan: Plan, stepId: string): string[][] {
  const steps = plan.siblingsOf(stepId).map(({ id }) => plan.card(id));
  const end = plan.nodeOf(stepId)?.parent ? "End this item or branch" : "End the run";
  return [...steps.map(({ id, title }) => [id, title === id ? id : `${title} (${id})`]), ["end", end]];
}

function options(pairs: string[][]) {
  return pairs.map(([value, label], index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: two options can have one value
    <option key={index} value={value}>
      {label}
    </option>
  ));
}
