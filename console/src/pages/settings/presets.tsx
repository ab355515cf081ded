import type { Schemas } from "../../api/client";
import { isEmpty, KeyedInputs, textField } from "../../forms/controls";
import type { FormField, Override, Overrides, Values } from "../../forms/fields";

/** The fields that a schedule and a webhook share: the routes and answers with which they start a run. */
export function presetOverrides(outline: Schemas["Outline"] | undefined, saved: Values = {}): Overrides {
  const steps = outline?.steps ?? [];
  const keyed = (key: string, label: string, known: FormField[]): Override => ({
    label,
    hint: "",
    hidden: !known.length && isEmpty(saved[key]),
    control: (props) => <KeyedInputs {...props} known={known} />,
  });
  const switches = steps.filter(({ routes }) => routes.length).map(routeField);
  const questions = steps
    .filter(({ type }) => type === "human_input")
    .map(({ id, title, question }) => textField(id, { label: title, hint: question ?? "", placeholder: "No answer" }));
  return {
    route_selections: keyed("route_selections", "Choices made in advance", switches),
    human_inputs: keyed("human_inputs", "Answers given in advance", questions),
    wait_for_human: {
      label: "Wait for a person",
      hint: "If it does not wait, a question with no answer takes its default, or fails the run.",
      default: false,
    },
  };
}

function routeField({ id, title, type, question, routes, asks_person }: Schemas["OutlinedStep"]): FormField {
  return {
    key: id,
    label: type === "routing" ? "Route" : title,
    hint: question ?? "",
    placeholder: asks_person ? "Ask a person" : "Let the run decide",
    required: false,
    kind: "select",
    options: routes.map(({ route_id, route_name }) => [route_id, route_name || route_id]),
  };
}
