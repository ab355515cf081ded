import { type Edge, edgeKey, type Plan } from "./plan";

/** The steps and edges that can follow one choice, unpacked from the ranges that the server sent. */
export class Trace {
  /** The steps after the choice. Its own switch is excluded, so the other choices stay faded. */
  readonly after: Set<string>;

  constructor(
    plan: Plan,
    readonly edge: Edge,
  ) {
    const nodes = edge.choice?.trace.flatMap(([start, stop]) => plan.diagram.nodes.slice(start, stop));
    this.after = new Set(nodes?.map((node) => node.id));
  }

  /** The trace of the edge with this key, or null if an edit has removed that choice. */
  static of(plan: Plan, key: string | null): Trace | null {
    const edge = key && plan.diagram.edges.find((each) => edgeKey(each) === key);
    return edge ? new Trace(plan, edge) : null;
  }

  hasStep(stepId: string): boolean {
    return stepId === this.edge.source || this.after.has(stepId);
  }

  hasEdge(edge: Edge): boolean {
    return edge === this.edge || this.after.has(edge.source);
  }
}
