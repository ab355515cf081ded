/** The kinds of step that can be added, the places where they can go, and the edits that add them. */
import { type LucideIcon, UserCheck } from "lucide-react";
import type { Values } from "../../forms/fields";
import { stepType } from "../../ui/stepTypes";
import { type Edge, edgeKey, type Node, type Plan } from "../plan";
import { routesIn } from "./Choices";
import { idFrom } from "./ids";
import { type Edit, lineName } from "./links";

/** As the target of a new step's choice, it asks for another new step there. No step can have this id. */
export const NEW_SCRIPT = "+";

export interface Kind {
  type: string;
  label: string;
  icon: LucideIcon;
  summary: string;
  /** What the form starts with, given the step that will follow. */
  preset?: (next: string) => Values;
}

const kind = (type: string, summary: string, rest?: Partial<Kind>): Kind => ({
  type,
  summary,
  ...stepType(type),
  ...rest,
});

const choices = (targets: Record<string, string>) =>
  Object.entries(targets).map(([name, next_step_id]) => ({
    route_id: idFrom(name, []),
    route_name: name,
    next_step_id,
  }));

export const KINDS: [Kind, ...Kind[]] = [
  kind("message_sequence", "A model does what you describe, with tools."),
  kind("regular", "Runs Python that you write next."),
  kind("branch", "A person reads some files, and approves or rejects.", {
    label: "Approval",
    icon: UserCheck,
    preset: (next) => ({ route_source: "human", routes: choices({ Approve: next, Reject: "end" }) }),
  }),
  kind("human_input", "A person types an answer."),
  kind("branch", "Takes the choice that an earlier step writes to route_selection.json.", {
    preset: (next) => ({ routes: choices({ Yes: next, No: "end" }) }),
  }),
  kind("routing", "Picks which of several jobs a run is about. A plan can have one.", {
    preset: (next) => ({ routes: choices({ First: next === "end" ? NEW_SCRIPT : next, Second: NEW_SCRIPT }) }),
  }),
  kind("for_each", "Runs its own steps once for each item."),
  kind("parallel", "Runs several branches side by side."),
  kind("wait", "Pauses the run."),
  kind("workflow", "Runs another workflow."),
  kind("orchestrator", "A model that hands work to sub-agents."),
];

export const hasInnerSteps = (type: string) => type === "for_each" || type === "parallel";

/** Where a new step goes: on a line, at the start of a list of steps, in a new branch, or outside the flow. */
export interface Place {
  key: string;
  /** Completes "Add a step". */
  words: string;
  /** The step that will follow it, or "end". */
  next: string;
  siblings: Node[];
  line?: Edge;
  /** A batch's id, or "PARALLEL/BRANCH". */
  inside?: string;
  newBranchOf?: string;
  /** The step that will call it as a sub-agent, which other steps can then share. */
  caller?: string;
}

export const IN_EMPTY_PLAN: Place = { key: "", words: "", next: "end", siblings: [] };

export function onLine(plan: Plan, line: Edge): Place {
  const words = `after ${lineName(plan, line)}`;
  return { key: edgeKey(line), words, next: line.target ?? "end", siblings: plan.siblingsOf(line.source), line };
}

/** The place before the first step of the plan, of a batch or of a branch. */
export function before(plan: Plan, first: Node): Place {
  const { id, parent } = first;
  const isBranch = parent && plan.card(parent).type === "parallel";
  const inside = isBranch ? `${parent}/${plan.frameOf(first)?.label}` : (parent ?? undefined);
  return { key: `/${id}`, words: `before ${plan.card(id).title}`, next: id, siblings: plan.siblingsOf(id), inside };
}

export function inNewBranch(plan: Plan, stepId: string): Place {
  const words = `in a new branch of ${plan.card(stepId).title}`;
  return { key: `${stepId}+`, words, next: "end", siblings: [], newBranchOf: stepId };
}

export function sharedBy(plan: Plan, caller: string): Place {
  return { key: `${caller}>`, words: `for ${plan.card(caller).title} to call`, next: "end", siblings: [], caller };
}

export interface NewStep {
  type: string;
  fields: Values;
}

/** The edits that add a step, with the first step inside it if it needs one. The line to it is not among them. */
export function additions(plan: Plan, place: Place, step: NewStep, inner: NewStep | undefined) {
  const taken = plan.steps.map(({ id }) => id);
  const edits: Edit[] = [];

  function newId(title: unknown): string {
    taken.push(idFrom(String(title), taken));
    return taken.at(-1) as string;
  }

  function add(id: string, { type, fields }: NewStep, position: Values, next: string) {
    const routes = routesIn(fields.routes);
    const scripts = new Map(
      routes.filter((route) => route.next_step_id === NEW_SCRIPT).map((route) => [route, newId(route.route_id)]),
    );
    const links = routes.length
      ? { routes: routes.map((route) => ({ ...route, next_step_id: scripts.get(route) ?? route.next_step_id })) }
      : place.caller
        ? {}
        : { next_step_id: next };
    edits.push({ operation: `add_${type}_step`, arguments: { ...fields, ...links, ...position, id } });
    // Without this, a step whose script is not written yet would be run by an agent.
    const scripted = { step_id: id, declared_execution_mode: "scripted" };
    if (type === "regular") edits.push({ operation: "update_step_config", arguments: scripted });
    for (const [route, scriptId] of scripts) {
      add(scriptId, { type: "regular", fields: { title: route.route_name } }, { insert_after_step_id: id }, next);
    }
  }

  const id = newId(step.fields.title);
  add(id, step, positionOf(plan, place, id), place.next);
  if (place.caller) {
    const route = { existing_step_id: place.caller, route_id: id, route_name: step.fields.title, orphan_step_ref: id };
    edits.push({ operation: "add_orchestrator_route", arguments: route });
  }
  if (inner) {
    const innerId = newId(inner.fields.title);
    add(innerId, inner, { inside: step.type === "parallel" ? `${id}/${innerId}` : id }, "end");
  }
  return { id, edits };
}

function positionOf(plan: Plan, { line, inside, newBranchOf, caller }: Place, id: string): Values {
  if (caller) return { place: "orphan", shared_with: { orchestrator_ids: [caller] } };
  if (line) return { insert_after_step_id: line.source };
  if (!newBranchOf) return { place: "first", inside };
  const branches = plan.diagram.frames.filter((frame) => frame.step_id === newBranchOf).map(({ label }) => label);
  return { inside: `${newBranchOf}/${idFrom(id, branches)}` };
}
