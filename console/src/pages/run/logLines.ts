import stripAnsi from "strip-ansi";
import type { Arguments, Schemas } from "../../api/client";
import { asText, compact, duration, usd } from "../../lib/format";
import { actorName } from "../../lib/labels";
import type { Tone } from "../../ui/Badge";

export interface Line {
  label: string;
  text: string;
  /** How to render the text: as Markdown, in a code block, or as it is. */
  form: "markdown" | "code" | "plain";
  /** A heading for the text, such as a tool's name. */
  name?: string;
  note?: string;
  tone?: Tone;
  /** The text starts collapsed. */
  folded?: boolean;
  /** The recorded HTTP request whose headers and bodies can be shown under the line. */
  request?: Arguments<"get_http_request">;
}

// biome-ignore lint/suspicious/noExplicitAny: an entry's details are the fields of its event, which the API leaves open
type Details = any;

const SOURCES: Record<NonNullable<Schemas["Visit"]["selection_source"]>, string> = {
  caller: "Chosen when the run was started",
  file: "Chosen by a file that an earlier step wrote",
  human: "Chosen by a person",
  default: "The default, since nothing else chose",
  timeout: "Taken because nobody answered in time",
};

/** Formats a tool call with one line for each argument. Arguments that are not a JSON object are shown as they are. */
function formatArguments(given: unknown): string {
  try {
    const parsed = typeof given === "string" ? JSON.parse(given) : given;
    if (parsed.constructor !== Object) return asText(given);
    return Object.entries(parsed)
      .map(([name, value]) => `${name}: ${asText(value)}`)
      .join("\n");
  } catch {
    return asText(given);
  }
}

const plain = (label: string, text: string, rest?: Partial<Line>): Line => ({ label, text, form: "plain", ...rest });
const code = (label: string, text: string, rest?: Partial<Line>): Line => ({ label, text, form: "code", ...rest });
const call = (each: Details) => code("Call", formatArguments(each.arguments), { name: each.name });
const returned = ({ ok, name, content }: Details) => [
  code(ok ? "Result" : "Error", content, { name, tone: ok ? undefined : "bad" }),
];

function replied(reply: Details): Line[] {
  const text: Line[] = reply.text ? [{ label: "Agent", text: reply.text, form: "markdown", tone: "busy" }] : [];
  const [first = plain("Agent", "An empty reply."), ...rest] = [...text, ...reply.calls.map(call)];
  const tokens = reply.input_tokens + reply.cache_read_tokens + reply.cache_write_tokens;
  const facts = [
    reply.model,
    `${compact(tokens)} in, ${compact(reply.output_tokens)} out`,
    reply.usd === null ? "unpriced" : usd(reply.usd),
    duration(reply.seconds * 1000),
    reply.set_aside && `set aside: ${reply.set_aside}`,
  ];
  return [{ ...first, note: facts.filter(Boolean).join(" · ") }, ...rest];
}

const LINES: Record<string, (details: Details) => Line[]> = {
  VisitStarted: ({ instructions }) => (instructions ? [plain("Task", instructions)] : []),
  ConversationOpened: ({ instructions }) => [plain("System", instructions, { folded: true })],
  Prompted: ({ text }) => [plain("Prompt", text)],
  Nudged: ({ text }) => [plain("Prompt", text, { tone: "warn" })],
  Replied: replied,
  ToolReturned: returned,
  CodingAgentSaid: ({ text }) => [{ label: "Agent", text, form: "markdown", tone: "busy" }],
  CodingAgentCalled: (details) => [call(details)],
  PermissionGranted: ({ title }) => [plain("Allowed", title)],
  CostReported: (cost) => [plain("Cost", usd(cost.usd), { note: cost.model })],
  CodingSessionLoaded: () => [plain("Resumed", "The coding agent loaded its session.")],
  ScriptCalled: (details) => [call(details)],
  ScriptCallReturned: returned,
  ScriptPrinted: ({ text }) => [code("Output", text)],
  GateChecked: ({ failures }) => [
    plain("Gate", failures.join("\n") || "Passed", { tone: failures.length ? "bad" : "good" }),
  ],
  ScriptRewritten: ({ account, source }) => [
    plain("Repair", account, { tone: "warn" }),
    code("New script", source, { folded: true }),
  ],
  ScriptRepaired: ({ note }) => [plain("Repaired", note, { tone: "good" })],
  ClosingFailed: ({ message }) => [plain("Notes", `They were not updated. ${message}`, { tone: "warn" })],
  RowsFetched: ({ rows }) => [code("Rows", asText(rows), { folded: true })],
  RouteSelected: ({ route_id, source }) => [
    plain("Chose", SOURCES[source as keyof typeof SOURCES], { name: route_id }),
  ],
  QuestionAsked: ({ question }) => [plain("Asked", question, { tone: "warn" })],
  QuestionClosed: ({ answer, note, actor }) => [
    plain("Answer", [answer ?? "Time ran out.", note].filter(Boolean).join("\n"), {
      note: actor && `by ${actorName(actor)}`,
    }),
  ],
  VariableSet: ({ name, value }) => [code("Set", value, { name })],
  ModelFailed: ({ model, message }) => [plain("Model", message, { name: model, tone: "warn" })],
  Compacted: ({ text }) => [plain("Compacted", text, { folded: true })],
  AttachmentsDropped: () => [plain("Model", "Images and PDFs are left out from here on.", { tone: "warn" })],
  VisitReopened: () => [plain("Resumed", "From where it failed.")],
  VisitEnded: ({ message }) => (message ? [code("Failed", message, { tone: "bad" })] : []),
};

/** Output that follows a pause of this length starts a new entry, so that the log shows when it was printed. */
const OUTPUT_PAUSE_MS = 10_000;

/**
 * A visit's journal entries, with the chunks in which a script's output arrived joined. While the visit runs they stay
 * apart, since a long entry shows only its start and would hide the newest lines.
 */
export function entriesOf({ log, status }: Schemas["LoggedVisit"]): Schemas["LogEntry"][] {
  if (status === "running") return log;
  const joined: Schemas["LogEntry"][] = [];
  for (const [index, entry] of log.entries()) {
    const [previous, last] = [log[index - 1], joined.at(-1)];
    const continues =
      entry.kind === "ScriptPrinted" &&
      previous?.kind === entry.kind &&
      Date.parse(entry.at) - Date.parse(previous.at) < OUTPUT_PAUSE_MS;
    if (last && continues)
      joined[joined.length - 1] = { ...last, details: { text: `${last.details.text}${entry.details.text}` } };
    else joined.push(entry);
  }
  return joined;
}

/** The lines to show for one journal entry. Bookkeeping events have none. Terminal colour codes are removed. */
export function linesOf({ kind, details }: Schemas["LogEntry"]): Line[] {
  return (LINES[kind]?.(details) ?? []).map((line) => ({ ...line, text: stripAnsi(line.text) }));
}

/** The line for one HTTP request that a visit's script made. */
export function requestLine(run_id: string, visit: number, request: Schemas["LoggedRequest"]): Line {
  const { number, method, url, status, seconds, error, gap } = request;
  const facts = [status ?? "No response", duration(seconds * 1000), error, gap && `not recorded, because ${gap}`];
  return code("HTTP", "", {
    name: `${method} ${url}`,
    note: facts.filter(Boolean).join(" · "),
    tone: !status || status >= 400 ? "bad" : undefined,
    request: { run_id, visit, number },
  });
}
