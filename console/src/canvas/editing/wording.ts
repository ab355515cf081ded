/** The labels and hints of a step's form. A field that is not listed here gets them from its schema. */
import type { Overrides } from "../../forms/fields";

const text = (label: string, hint?: string) => ({ label, multiline: true, ...(hint && { hint }) });
const HIDDEN = { hidden: true };

export const STEP_WORDING: Overrides = {
  description: text("Description"),
  context_dependencies: {
    label: "Reads",
    hint: "Files that an earlier step writes, or paths in the workflow's folder.",
  },
  context_output: { label: "Writes", hint: "The step fails without these files." },
  next_step_id: { label: "Next step", hint: "", placeholder: "The next one in the file" },
  on_failure_step_id: { label: "After a failure", hint: "", placeholder: "Fail the run" },
  retry: { label: "Retries" },
  backoff_seconds: { label: "First wait, in seconds", hint: "It doubles with each attempt." },
  max_backoff_seconds: { label: "Longest wait, in seconds" },
  output_schema: { label: "Answer format", hint: "A JSON Schema. The answer goes to the one file that it writes." },
  validation_schema: { label: "Gate", hint: "The checks that its work must pass." },
  "validation_schema.db": { label: "Database" },
  json_checks: { label: "JSON checks" },
  json_schema: { label: "JSON Schema" },
  shared_with: { label: "Shared with", hint: "" },
  orchestrator_ids: { label: "Steps that may call it" },
  items: { label: "Further turns" },
  messages: { label: "Further turns" },
  "items.type": { default: "user_message" },
  "messages.type": { default: "user_message" },
  message: text("Message"),
  source_sql: text("Query"),

  predefined_routes: { label: "Sub-agents" },
  "predefined_routes.route_id": { label: "Id" },
  "predefined_routes.route_name": { label: "Name" },
  orphan_step_ref: { label: "Or the id of a shared step" },
  sub_agent_step: { label: "Its step" },
  "sub_agent_step.type": {
    default: "message_sequence",
    options: [
      ["message_sequence", "Agent"],
      ["regular", "Script"],
      ["orchestrator", "Orchestrator"],
    ],
  },
  "sub_agent_step.id": HIDDEN,
  "sub_agent_step.next_step_id": HIDDEN,
  "sub_agent_step.on_failure_step_id": HIDDEN,
  "sub_agent_step.shared_with": HIDDEN,

  routing_question: { label: "Question" },
  branch_question: { label: "Question" },
  question: text("Question"),
  routes: { label: "Choices" },
  route_source: { label: "Decided by", options: [["human", "A person"]], placeholder: "A file or the default" },
  route_source_file: { label: "Selection file" },
  default_route_id: { label: "Default choice", placeholder: "None" },
  timeout_route_id: { label: "Choice when time runs out", hint: "", placeholder: "None" },
  timeout_minutes: { label: "Minutes to wait" },
  remind_after_minutes: { label: "Minutes until a reminder" },
  variable_name: { label: "Variable for the answer" },
  editable: { label: "Files the person may edit", hint: "From those that it reads." },
  fields: { label: "Fields to fill in" },
  approvers: { label: "Who may answer" },
  response_type: { label: "Kind of answer" },
  if_yes_next_step_id: { label: "After yes", placeholder: "The next step" },
  if_no_next_step_id: { label: "After no", placeholder: "The next step" },
  option_routes: { label: "Where each option leads" },

  until: { hint: "A time of day such as 17:00, or an ISO date and time. Fill in just one of these four." },
  timezone: { label: "Time zone" },
  items_file: { label: "Items from a file", hint: "JSON, JSON Lines or CSV. Or use a folder or a query." },
  items_glob: { label: "Items from a folder", hint: "Such as inbox/*.pdf." },
  items_sql: { label: "Items from a query" },
  items_path: { label: "Path to the items in a JSON file", hint: "" },
  once_per_key: { label: "Each key only once" },
  max_concurrent: { label: "Items at once" },
  allowed_failures: { label: "Failures allowed", hint: 'A number, or "all". Every item is tried either way.' },
  called_workflow: { label: "Workflow" },

  declared_execution_mode: { label: "Execution mode", hint: "", placeholder: "Its script, if it has one" },
  idempotent: { label: "Safe to run twice" },
  repair: { label: "May be repaired", hint: "By an agent. It must be safe to run twice, and have a gate." },
  lock_code: { label: "Script is locked" },
  timeout_seconds: { label: "Time limit in seconds" },
  selected_secrets: { label: "Secrets" },
  pass_env: { label: "Environment variables" },
  network: { label: "May use the network" },
  record_http: { label: "Record HTTP requests" },
  execution_tier: { label: "Model tier" },
  execution_llm: { label: "Models" },
  execution_max_turns: { label: "Most model calls" },
  builtin_tools: { label: "Built-in tools", hint: "By default all of them, or none with an answer format." },
  selected_servers: { label: "MCP servers" },
  selected_tools: { label: "Single tools" },
  selected_skills: { label: "Skills" },
};

const WORK = ["description", "next_step_id", "context_dependencies", "context_output"];
const SWITCH = ["routes", "default_route_id", "context_dependencies"];

/** The fields that a type of step shows first, in order. All others are under "More settings". */
export const MAIN_FIELDS: Record<string, string[]> = {
  regular: WORK,
  message_sequence: WORK,
  orchestrator: [...WORK, "predefined_routes"],
  routing: ["routing_question", ...SWITCH],
  branch: ["branch_question", "route_source", ...SWITCH],
  human_input: ["question", "variable_name", "next_step_id", "context_dependencies"],
  wait: ["until", "hours", "minutes", "seconds", "next_step_id"],
  for_each: ["items_file", "items_glob", "items_sql", "key", "next_step_id"],
  parallel: ["next_step_id"],
  workflow: ["called_workflow", "next_step_id", "context_dependencies", "context_output", "variables"],
};

/** Arguments that say where a step goes, and inner steps, which are edited on the canvas. */
export const NOT_ASKED = [
  "existing_step_id",
  "step_id",
  "insert_after_step_id",
  "place",
  "inside",
  "steps",
  "branches",
];

/** Fields that every step's schema has, and that these types refuse. */
export const REFUSED_BY: Record<string, string[]> = {
  routing: ["description"],
  branch: ["description"],
  wait: ["context_output"],
  parallel: ["context_output"],
};
