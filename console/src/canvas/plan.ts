import type { Schemas } from "../api/client";
import { stepType } from "../ui/stepTypes";

export type Card = Schemas["StepCard"];
export type Node = Schemas["CanvasNode"];
export type Edge = Schemas["CanvasEdge"];
export type Finding = Schemas["Finding"];
export type Box = Node["box"];
export type Point = Edge["points"][number];

/** Selects a workflow's current plan, or the plan of one run. */
export type Source = { workflow: string } | { run_id: string };

/** The server's drawing, indexed by step id. */
export class Plan {
  readonly diagram: Schemas["Diagram"];
  readonly findings: Finding[];
  readonly steps: Card[];
  private readonly cards: Map<string, Card>;
  private readonly nodes: Map<string, Node>;
  private readonly children: Map<string | null, Node[]>;
  private readonly exits: Map<string, Edge[]>;
  private readonly found: Map<string | null, Finding[]>;

  constructor({ diagram, findings, steps }: Schemas["Canvas"]) {
    this.diagram = diagram;
    this.findings = findings;
    this.steps = steps;
    this.cards = new Map(steps.map((card) => [card.id, card]));
    this.nodes = new Map(diagram.nodes.flatMap((node) => [node.id, ...node.sub_agents].map((id) => [id, node])));
    this.children = Map.groupBy(diagram.nodes, (node) => node.parent);
    this.exits = Map.groupBy(diagram.edges, (edge) => edge.source);
    this.found = Map.groupBy(findings, (finding) => finding.step_id);
  }

  has(stepId: string | null): stepId is string {
    return stepId !== null && this.cards.has(stepId);
  }

  card(stepId: string): Card {
    return this.cards.get(stepId) as Card;
  }

  /** A step's title, or the id of one that the plan does not have. */
  title(stepId: string): string {
    return this.cards.get(stepId)?.title ?? stepId;
  }

  /** The node that draws a step. For a sub-agent it is its caller's node, and an uncalled one has none. */
  nodeOf(stepId: string | null | undefined): Node | undefined {
    return stepId ? this.nodes.get(stepId) : undefined;
  }

  edgesFrom(stepId: string): Edge[] {
    return this.exits.get(stepId) ?? [];
  }

  /** The outgoing edge of a step that is not a switch. */
  onlyEdgeFrom(stepId: string): Edge | undefined {
    return this.edgesFrom(stepId).find((edge) => !edge.choice && !edge.failure_label);
  }

  /** The steps directly inside a batch or a parallel step. */
  inside(stepId: string): Node[] {
    return this.children.get(stepId) ?? [];
  }

  /** The batches and parallel steps around a step, from the innermost. */
  containersOf(stepId: string): string[] {
    const parent = this.nodeOf(stepId)?.parent;
    return parent ? [parent, ...this.containersOf(parent)] : [];
  }

  /** The steps of the same list as this one, which are the only ones that it can lead to. */
  siblingsOf(stepId: string): Node[] {
    const node = this.nodeOf(stepId);
    const all = this.children.get(node?.parent ?? null) ?? [];
    return node ? all.filter((other) => this.frameOf(other) === this.frameOf(node)) : all;
  }

  /** The ids of a step and its siblings, in the order in which plan.json lists them. */
  inFileOrder(stepId: string): string[] {
    const siblings = new Set(this.siblingsOf(stepId).map(({ id }) => id));
    return this.steps.map(({ id }) => id).filter((id) => siblings.has(id));
  }

  /** The frame of the batch or branch that a step is in. */
  frameOf({ parent, box: [x] }: Node) {
    return this.diagram.frames.findLast(({ step_id, box: [left] }) => step_id === parent && left <= x);
  }

  findingsOn(...stepIds: string[]): Finding[] {
    return stepIds.flatMap((id) => this.found.get(id) ?? []);
  }

  label(edge: Edge): string {
    return (edge.choice && this.card(edge.source).choices[edge.choice.id]) ?? "";
  }

  tone(edge: Edge) {
    return edge.failure_label ? "bad" : stepType(this.card(edge.source).type).tone;
  }
}

/** An edge's key, which stays the same across redraws. Step ids contain no "/" or "!". */
export const edgeKey = (edge: Edge) => `${edge.source}${edge.failure_label ? "!" : "/"}${edge.choice?.id ?? ""}`;

/** The label, colour and icon of a step. A regular step without a script is shown as an agent. */
export const displayType = (card: Card) =>
  stepType(card.type === "regular" && card.mode === "agentic" ? "message_sequence" : card.type);

export const boxStyle = ([left, top, width, height]: Box) => ({ left, top, width, height });

/** The colour for a list of findings: red if any is an error. */
export const toneOf = (findings: Finding[]) => (findings.some((each) => each.severity === "error") ? "bad" : "warn");
