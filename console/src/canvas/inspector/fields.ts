import type { Schemas } from "../../api/client";
import type { Card } from "../plan";

export type Details = Schemas["StepDetails"];

/** One field of a step or of its settings, under its name in the file. It is edited as text, whatever it holds. */
export interface StepField {
  key: string;
  label: string;
  kind: "line" | "text" | "list" | "number" | "json" | "select" | "target" | "route" | "routes";
  hint?: string;
  /** The name under which an edit takes it, if that is not its key. */
  argument?: string;
  /** For a select: each value's label. An empty value leaves the field unset. */
  options?: Record<string, string>;
  /** For a target: what happens while it is unset. */
  unset?: string;
  setting?: true;
  advanced?: true;
}

const field = (key: string, label: string, kind: StepField["kind"], rest?: Partial<StepField>) => ({
  key,
  label,
  kind,
  ...rest,
});
const advanced = (key: string, label: string, kind: StepField["kind"], rest?: Partial<StepField>) =>
  field(key, label, kind, { ...rest, advanced: true });
const setting = (key: string, label: string, kind: StepField["kind"], rest?: Partial<StepField>) =>
  advanced(key, label, kind, { ...rest, setting: true });

const DESCRIPTION = field("description", "Description", "text");
const NEXT = field("next_step_id", "Next step", "target", { unset: "The next one in the file" });
const WRITES = field("context_output", "Writes", "list", { hint: "One file a line. The step fails without them." });
const GATE = advanced("validation_schema", "Gate", "json");
const SUB_AGENTS = advanced("predefined_routes", "Sub-agents", "json");
const WAIT = advanced("timeout_minutes", "Minutes to wait", "number");
const FORM = [
  advanced("editable", "Files the person may edit", "list", { hint: "One a line, from those that it reads." }),
  advanced("fields", "Fields to fill in", "json", { hint: 'Such as [{"name": "amount", "type": "number"}].' }),
  advanced("approvers", "Who may answer", "list", { hint: "One user a line. An admin always may." }),
];
const ON_FAILURE = advanced("on_failure_step_id", "After a failure", "target", { unset: "Fail the run" });
const RETRY = advanced("retry", "Retries", "json", { hint: 'Such as {"attempts": 3, "backoff_seconds": 2}.' });
const SWITCH = [
  field("routes", "Choices", "routes"),
  field("default_route_id", "Default choice", "route"),
  advanced("route_source_file", "Selection file", "line"),
];
const SETTINGS = [
  setting("execution_tier", "Model tier", "select", {
    options: { "": "Default", high: "High", medium: "Medium", low: "Low" },
  }),
  setting("execution_max_turns", "Most model calls", "number"),
  setting("timeout_seconds", "Time limit in seconds", "number"),
  setting("selected_secrets", "Secrets", "list"),
  setting("selected_servers", "MCP servers", "list"),
];
const MODE = setting("declared_execution_mode", "Execution mode", "select", {
  options: { "": "Its script, if it has one", scripted: "Scripted", agentic: "Agentic" },
});

const BY_TYPE: Record<string, StepField[]> = {
  regular: [DESCRIPTION, NEXT, WRITES, MODE, ...SETTINGS, RETRY, GATE, SUB_AGENTS],
  message_sequence: [DESCRIPTION, NEXT, WRITES, ...SETTINGS, RETRY, advanced("items", "Further turns", "json"), GATE],
  orchestrator: [
    DESCRIPTION,
    NEXT,
    WRITES,
    ...SETTINGS,
    RETRY,
    advanced("messages", "Further turns", "json"),
    GATE,
    SUB_AGENTS,
  ],
  routing: [field("routing_question", "Question", "line"), ...SWITCH],
  branch: [
    field("branch_question", "Question", "line"),
    field("route_source", "Decided by", "select", { options: { "": "A file or the default", human: "A person" } }),
    ...SWITCH,
    ...FORM,
    WAIT,
    advanced("timeout_route_id", "Choice when time runs out", "route"),
  ],
  human_input: [
    field("question", "Question", "text"),
    field("variable_name", "Variable for the answer", "line"),
    NEXT,
    ...FORM,
    WAIT,
  ],
  wait: [
    field("until", "Until", "line", {
      hint: "A time of day such as 17:00, or an ISO date and time. Or set one below.",
    }),
    field("hours", "Hours", "line"),
    field("minutes", "Minutes", "line"),
    field("seconds", "Seconds", "line"),
    NEXT,
    advanced("timezone", "Time zone", "line"),
  ],
  for_each: [
    field("items_file", "Items from a file", "line", { hint: "JSON, JSON Lines or CSV. Or use a folder or a query." }),
    field("items_glob", "Items from a folder", "line", { hint: "Such as inbox/*.pdf." }),
    field("items_sql", "Items from a query", "line"),
    field("key", "Key", "line", { hint: "Names an item, such as {{.id}}." }),
    NEXT,
    WRITES,
    advanced("items_path", "Path to the items in a JSON file", "line"),
    advanced("once_per_key", "Each key only once", "json", { hint: "true or false." }),
    advanced("max_concurrent", "Items at once", "number"),
    advanced("allowed_failures", "Failures allowed", "json", { hint: 'A number, or "all".' }),
  ],
  parallel: [NEXT],
  workflow: [
    field("workflow", "Workflow", "line", { hint: "Its id, or a path from this folder.", argument: "called_workflow" }),
    NEXT,
    WRITES,
    advanced("variables", "Variables", "json"),
    advanced("route_selections", "Route selections", "json"),
    RETRY,
  ],
};

/** The fields of a step's form. A sub-agent is not `inFlow`, and has no next step or failure path. */
export function fieldsOf(card: Card, inFlow: boolean): StepField[] {
  const reads = field("context_dependencies", "Reads", "list", { hint: "One file a line." });
  const own = (BY_TYPE[card.type] ?? []).filter((each) => inFlow || each !== NEXT);
  return [
    field("title", "Title", "line"),
    ...own.filter((each) => each !== WRITES),
    reads,
    ...own.filter((each) => each === WRITES),
    ...(inFlow ? [ON_FAILURE] : []),
  ];
}

/** A field's saved value, as the text of its input. */
export function textOf({ key, kind, setting }: StepField, details: Details): string {
  const value = (setting ? details.config : details.definition)[key];
  if (value === undefined || value === null) return "";
  if (kind === "list") return (value as string[]).join("\n");
  return typeof value === "object" || kind === "json" ? JSON.stringify(value, null, 2) : String(value);
}

/** Parses a field's text. Empty text gives null, which unsets the field. The server validates the value. */
export function valueIn({ kind, label }: StepField, text: string): unknown {
  if (!text.trim()) return null;
  if (kind === "list") return text.split("\n").flatMap((line) => line.trim() || []);
  if (kind === "number") return Number(text);
  if (kind !== "json" && kind !== "routes") return text;
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} is not valid JSON. ${(error as Error).message}`);
  }
}
