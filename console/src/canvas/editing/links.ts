import type { Schemas } from "../../api/client";
import type { Values } from "../../forms/fields";
import type { Edge, Plan } from "../plan";
import { routesIn } from "./Choices";

export type Edit = Schemas["Edit"];

/** The edit that makes a line lead elsewhere. `source` is the saved definition of the step that it leaves. */
export function redirect(edge: Edge, source: Values, target: string): Edit {
  return update(source, linkFields(edge, source, target));
}

/** The edit that keeps a step's other lines as they are when a new step is put after it in the file. */
export function keepFallThrough(plan: Plan, source: Values): Edit[] {
  if (source.routes || source.next_step_id) return [];
  const order = plan.inFileOrder(String(source.id));
  return [update(source, { next_step_id: order[order.indexOf(String(source.id)) + 1] ?? "end" })];
}

function update(step: Values, fields: Values): Edit {
  return { operation: `update_${step.type}_step`, arguments: { existing_step_id: step.id, ...fields } };
}

function linkFields({ choice, failure_label }: Edge, source: Values, target: string): Values {
  if (failure_label) return { on_failure_step_id: target };
  if (!choice) return { next_step_id: target };
  if (source.response_type === "yesno") return { [`if_${choice.id}_next_step_id`]: target };
  if (source.options) return { option_routes: { ...(source.option_routes as Values), [choice.id]: target } };
  const routes = routesIn(source.routes);
  return { routes: routes.map((route) => (route.route_id === choice.id ? { ...route, next_step_id: target } : route)) };
}

/** Names a line by where it starts, such as "“Reject” at Review". */
export function lineName(plan: Plan, edge: Edge): string {
  const { title } = plan.card(edge.source);
  if (edge.failure_label) return `a failure of ${title}`;
  return edge.choice ? `“${plan.label(edge)}” at ${title}` : title;
}
