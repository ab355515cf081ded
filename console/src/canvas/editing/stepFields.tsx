import type { Operation, Schemas } from "../../api/client";
import { type FormField, type Option, type Overrides, useFields, type Values } from "../../forms/fields";
import type { Node, Plan } from "../plan";
import { Choices, routesIn } from "./Choices";
import { MAIN_FIELDS, NOT_ASKED, REFUSED_BY, STEP_WORDING } from "./wording";

export type Details = Schemas["StepDetails"];

const TARGET_FIELDS = ["next_step_id", "on_failure_step_id", "if_yes_next_step_id", "if_no_next_step_id"];
const CHOICE_FIELDS = ["default_route_id", "timeout_route_id"];

/** Whether a type of step runs a script or a model, and so has settings and can be tried. */
export const doesWork = (type: string) => ["regular", "message_sequence", "orchestrator"].includes(type);

/** A step's saved fields and settings, under the names that the edit operations take. */
export function savedValues({ definition: { workflow, ...definition }, config }: Details): Values {
  return { ...definition, called_workflow: workflow, ...config };
}

/** Clears a default or timeout choice that is no longer among the choices. */
export function withoutRemovedChoices(values: Values): Values {
  const ids: unknown[] = routesIn(values.routes).map((route) => route.route_id);
  const removed = CHOICE_FIELDS.filter((key) => values[key] && !ids.includes(values[key]));
  return { ...values, ...Object.fromEntries(removed.map((key) => [key, null])) };
}

/** Where a step in this list of steps can lead. */
export function targetOptions(plan: Plan, steps: Node[]): Option[] {
  const named = steps.map(({ id }): Option => [id, plan.card(id).title === id ? id : `${plan.card(id).title} (${id})`]);
  return [...named, ["end", steps[0]?.parent ? "End this item or branch" : "End the run"]];
}

interface StepForm {
  type: string;
  targets: Option[];
  values: Values;
  /** A step that is not saved yet has none. */
  details?: Details;
}

/** A step's fields from the schema of the operation that adds it, split into those to show first and the others. */
export function useStepFields(form: StepForm) {
  const overrides = overridesFor(form);
  const own = useFields(`add_${form.type}_step` as Operation, overrides);
  const settings = useFields("update_step_config", overrides);
  if (!own.data || !settings.data) return { data: undefined, error: own.error ?? settings.error };
  const hidden = ["id", ...NOT_ASKED, ...(REFUSED_BY[form.type] ?? [])];
  const prepared = (fields: FormField[]) =>
    fields
      .filter(({ key }) => !hidden.includes(key))
      .map((field) => ({ ...field, default: form.details?.defaults[field.key] }));
  const [fields, mainKeys] = [prepared(own.data), ["title", ...(MAIN_FIELDS[form.type] ?? [])]];
  const data = {
    main: mainKeys.flatMap((key) => fields.filter((field) => field.key === key)),
    more: fields.filter(({ key }) => !mainKeys.includes(key)),
    settings: doesWork(form.type) ? prepared(settings.data) : [],
  };
  return { data, error: null };
}

function overridesFor({ targets, values, details }: StepForm): Overrides {
  const routes = routesIn(values.routes).filter((route) => route.route_id);
  const choices = routes.map((route): Option => [route.route_id, route.route_name || route.route_id]);
  const savedIds = routesIn(details?.definition.routes).map((route) => route.route_id);
  const selects = (keys: string[], options: Option[]) => keys.map((key) => [key, { ...STEP_WORDING[key], options }]);
  return {
    ...STEP_WORDING,
    ...Object.fromEntries([...selects(TARGET_FIELDS, targets), ...selects(CHOICE_FIELDS, choices)]),
    routes: { ...STEP_WORDING.routes, control: (props) => <Choices {...props} {...{ targets, savedIds }} /> },
  };
}
