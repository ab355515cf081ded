import type { Schemas } from "../api/client";
import type { Edge, Plan } from "./plan";

export type Visit = Schemas["Visit"];

/** The steps that a run has visited, and the edges that it has taken. */
export interface Progress {
  visits: Map<string, Visit[]>;
  taken: Set<Edge>;
  /** The last top-level step that the run visited. */
  latest: string | undefined;
}

export function progressOf(plan: Plan, run: Schemas["Run"]): Progress {
  const flow = run.steps.filter((visit) => visit.parent_step_id === null);
  const taken = flow.flatMap((visit, index) => {
    const next = flow[index + 1]?.step_id ?? (run.status === "completed" ? null : undefined);
    const route = visit.selected_route_id;
    const edges = plan.edgesFrom(visit.step_id).filter((edge) => !!edge.failure_label === (visit.status === "failed"));
    return edges.filter((edge) => (route ? edge.choice?.id === route : edge.target === next));
  });
  return {
    visits: Map.groupBy(run.steps, (visit) => visit.step_id),
    taken: new Set(taken),
    latest: flow.at(-1)?.step_id,
  };
}

/** The status to show on a step: running if any of its visits is, and otherwise that of the last. */
export function statusOf(visits: Visit[] | undefined): Visit["status"] | undefined {
  return (visits?.find((visit) => visit.status === "running") ?? visits?.at(-1))?.status;
}
