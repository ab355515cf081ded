/** Check findings in the words of the console's forms. The server's own messages name files, keys and commands. */
import { STEP_WORDING } from "../editing/wording";
import type { Finding, Plan } from "../plan";

/** A finding's details, ready to be put in a sentence. */
interface Details {
  name: string;
  names: string;
  /** The title of the other step that the finding is about. */
  step: string;
  choices: string;
  fields: string;
  results: string;
  schedule: string;
  command: string;
}

const quote = (text: string) => `“${text}”`;
const label = (key: string) => quote(STEP_WORDING[key]?.label ?? key.replaceAll("_", " "));
const list = new Intl.ListFormat("en");

const [NEXT, READS, WRITES] = ["next_step_id", "context_dependencies", "context_output"].map(label);
const ADD_SECRET = "Add it under Settings, Secrets.";

const outsideBatch = ({ name }: Details) => `It uses ${name}, which has a value only inside a For each step.`;
const unanswered = ({ names }: Details) =>
  `Runs of the schedule ${names} will fail here, because nobody answers. Edit the schedule, and set “Wait for a person” or give the answer in advance.`;
const destination = (what: string) => (details: Details) =>
  `${what} need the secret ${details.name}, which is not set. ${ADD_SECRET}`;

/** By code, or by "code/cause". */
const SENTENCES: Record<string, (details: Details) => string> = {
  "empty-plan": () => "The plan has no steps yet.",
  unreachable: () => "No run reaches this step. Reconnect a line to it, or delete it.",
  "unreachable/orphan": () => "No step calls this sub-agent. Give it to an orchestrator, or delete it.",
  "no-exit": () =>
    `This step closes a loop that never ends. Change its ${NEXT}, or add a Branch with a choice that leaves the loop.`,
  "fall-through/into-route": ({ step }) =>
    `A run would go on from here into ${step}, which belongs to another choice. Choose a ${NEXT}.`,
  "fall-through/into-handler": ({ step }) =>
    `A run that succeeds would go on from here into ${step}, which handles failures. Choose a ${NEXT}.`,
  "fall-through/handler-is-first": () =>
    "This step handles failures, but every run also starts here. Add a step before it, or change “On any failure” in Plan settings.",
  "invalid-file/sub-agent-failure-path": () =>
    `A sub-agent's failure goes back to the step that called it. Set ${label("on_failure_step_id")} there instead.`,

  "missing-input/unwritten": ({ name }) =>
    `It reads ${name}, which no step writes. Correct the name, or add it to ${WRITES} in an earlier step.`,
  "missing-input/written-later": ({ name, step }) => `It reads ${name} from ${step}, which never runs before it.`,
  "missing-input/written-per-item": ({ name, step, results }) =>
    `It reads ${name}, which ${step} writes once for each item. Read ${results}, which names each item's folder.`,
  "missing-input/writer-failed": ({ name, step }) =>
    `It reads ${name}, but ${step} has failed by then and written nothing. Read “error.json” instead.`,
  "missing-input/no-item": ({ name }) => `It reads ${name}, which only a For each step gives to the steps inside it.`,
  "missing-input/no-failure": ({ name }) => `It reads ${name}, which exists only after a step has failed.`,
  "missing-input/joined-names": ({ name, step }) =>
    `It reads ${name}, but ${step} has several names on one line of ${WRITES}. Put each on a line of its own.`,
  "missing-input/outside": ({ name }) =>
    `It reads ${name}, which is outside the workflow's folder. Move it from ${READS} to ${label("additional_read_paths")}.`,
  "missing-input/not-accepted": ({ name }) =>
    `The workflow that it calls has no input ${name}. Add it in that workflow's Plan settings, or remove it from ${READS}.`,
  "missing-input/not-given": ({ names }) => `The workflow that it calls needs ${names}. Add that to ${READS}.`,
  "missing-output": ({ name }) => `It expects ${name}, which no step of the workflow that it calls writes.`,
  "input-on-some-paths": ({ name }) =>
    `It reads ${name}, which some runs will not have written. Write it on every path, or let this step do without it.`,
  "ambiguous-input/branches": ({ name, step }) =>
    `It reads ${name}, which several branches write. Put the id of a step such as ${step} and a slash before the name.`,
  "bad-items": () => `${label("items_path")} is not a valid JSONPath. Write it like $.rows[*].`,

  "missing-script/unwritten": () => "Its script is not written yet.",
  "missing-script/no-description": () => `It has nothing to do. Write its script, or a ${label("description")}.`,
  "missing-secret/step": ({ name }) => `It needs the secret ${name}, which is not set. ${ADD_SECRET}`,
  "missing-secret/login": ({ name, command }) => `It needs the sign-in ${name}. On the server, run ${command}.`,
  "missing-secret/notifications": destination("Notifications"),
  "missing-secret/backup": destination("Backups"),
  "missing-secret/publish": destination("Published pages"),
  "unknown-server": ({ name }) => `It uses the MCP server ${name}, which is not under Settings, Tools.`,
  "unknown-variable/undeclared": ({ name }) =>
    `It uses the variable ${name}, which has no value. Add it under Settings, Variables and groups.`,
  "unknown-variable/asked-later": ({ name, step }) =>
    `It uses the variable ${name}, which ${step} sets only later or on another path.`,
  "unknown-variable/no-item": outsideBatch,
  "unknown-column": outsideBatch,
  "field-outside-batch": outsideBatch,
  "unsafe-repair": () =>
    `${label("repair")} needs ${label("idempotent")}, a ${label("validation_schema")} and a script that is not locked.`,
  "unusable-setting/no-browser": () => `It has ${label("browser_sessions")}, but ${label("browser")} is off.`,
  "unusable-setting/no-agent": ({ fields }) => `Only an agent can use ${fields}. Clear it.`,
  "unusable-setting/no-network": ({ fields }) => `${fields} needs ${label("network")}.`,
  "unusable-setting/unknown-coding-agent": () => `Its ${label("coding_agent")} is not under Settings, Tools.`,
  "unusable-setting/orchestrator": () => "A coding agent cannot be an orchestrator. Give it to a sub-agent instead.",
  "unusable-setting/ignored": ({ fields }) => `A coding agent would ignore ${fields}. Clear that.`,

  "second-routing": () =>
    "This is a second Route step, so costs and scores are split by its routes too. Use a Branch unless you want that.",
  "routing-to-end": ({ choices }) => `The run ends at once on ${choices}. Add a step there, or use a Branch.`,
  "shared-interior": () =>
    "Some routes share this step, but not all. Give each a step of its own, or lead them all through this one.",
  "unevaluated-route": ({ choices }) =>
    `No evaluation step scores ${choices}. Choose their routes under Settings, Evaluation steps.`,
  "unknown-target/evaluation": ({ name }) =>
    `This evaluation step applies to ${name}, which the plan does not have. Edit it under Settings, Evaluation steps.`,

  "unattended-question/schedule": unanswered,
  "unattended-question/call": unanswered,
  "unattended-question/webhook": ({ name }) =>
    `Runs of the webhook ${name} will fail here, because nobody answers. Edit the webhook, and set “Wait for a person” or give the answer in advance.`,
  "broken-schedule/unknown-name": ({ schedule, name }) =>
    `The schedule ${schedule} names ${name}, which does not exist, so it starts no runs. Edit it under Schedules.`,
  "broken-schedule/inputs": ({ schedule }) =>
    `The schedule ${schedule} starts no runs, because it cannot give the plan its input files.`,
  "unknown-user": ({ name }) => `${label("approvers")} names ${name}, who is not a user. Add them under Users.`,
  "unfit-approver": ({ name }) => `${name} may not answer in this workflow. Change their access under Users.`,
};

/** What is wrong, and what to do about it. A finding that can be mended only in the files keeps its message. */
export function describeFinding({ code, step_id, message, details = {} }: Finding, plan: Plan): string {
  const sentence = SENTENCES[details.cause ? `${code}/${details.cause}` : code];
  if (!sentence) return message;
  const read = (key: keyof Details, inWords = quote) => list.format([details[key] ?? []].flat().map(inWords));
  const choices = plan.has(step_id) ? plan.card(step_id).choices : {};
  return sentence({
    name: read("name"),
    names: read("names"),
    step: read("step", (id) => quote(plan.title(id))),
    choices: read("choices", (id) => quote(choices[id] ?? id)),
    fields: read("fields", label),
    results: read("results"),
    schedule: read("schedule"),
    command: read("command"),
  });
}
