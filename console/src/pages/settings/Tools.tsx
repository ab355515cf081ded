/** The programs and servers that a workflow's steps can be given: MCP servers and coding agents. */
import { ClipboardPaste } from "lucide-react";
import { FormDialog } from "../../forms/Forms";
import type { FormField, Overrides, Values } from "../../forms/fields";
import { refuseTaken } from "../../forms/problems";
import { linesOf, pairsOf } from "../../forms/values";
import { DialogButton } from "../../ui/ActionDialog";
import { Facts } from "../../ui/Card";
import { EntryList } from "./EntryList";
import { entriesOfMap, inMap } from "./entryStorage";
import { nestedIn, valuesAt } from "./nestedFields";
import { saveEdit } from "./saving";
import type { SectionProps } from "./sections";

const [SERVERS, AGENTS] = [
  ["capabilities", "mcp_servers"],
  ["capabilities", "coding_agents"],
];

const PROGRAM: Overrides = {
  args: { label: "Arguments" },
  env: { label: "Environment variables", hint: "For a secret's value, write secret:NAME." },
  selected_secrets: { label: "Secrets", hint: "Their names. Each becomes the variable SECRET_NAME." },
  additional_read_paths: { label: "Further paths that it may read" },
  additional_write_paths: { label: "Further paths that it may write" },
};

const SERVER: Overrides = {
  ...PROGRAM,
  type: {
    label: "Transport",
    placeholder: "Whichever fits",
    options: [
      ["stdio", "Standard input and output"],
      ["http", "HTTP"],
    ],
  },
  command: { hint: "The program to start, such as npx. For a remote server, give its address instead." },
  url: { label: "Address", hint: "Of a streamable HTTP server." },
  headers: { hint: "For a secret's value, write secret:NAME, as in Bearer secret:CRM_TOKEN." },
  oauth_secret: { label: "Secret that holds its OAuth sign-in", hint: "Signing in with turnout mcp-login sets this." },
  timeout_seconds: { label: "Time limit in seconds" },
  network: { label: "May use the network" },
};

const AGENT: Overrides = {
  ...PROGRAM,
  name: { hint: "One of your own, or claude, codex, gemini or opencode to add to its settings." },
  command: { hint: "A program that speaks the Agent Client Protocol. Leave it empty for one of those four." },
};

const FOR_ADDRESS = ["url", "headers", "oauth_secret"];
const FOR_BOTH = ["name", "type", "timeout_seconds"];

/** A server has either a command or an address, so the empty fields of the other kind are left out. */
const fitsTransport = ({ key }: FormField, values: Values) =>
  FOR_BOTH.includes(key) || (values[key] ?? null) !== null || !values[FOR_ADDRESS.includes(key) ? "command" : "url"];

/** A server's own instructions show its entry inside "mcpServers", and a file may have all of that. */
const unwrapped = (servers: Values) => (servers.mcpServers ?? servers) as Values;

export function Tools({ workflow, files, drafts }: SectionProps) {
  const servers = unwrapped(valuesAt(files.config, SERVERS));
  const shared = { workflow, drafts, describe: (entry: Values) => <ProgramFacts entry={entry} /> };
  return (
    <>
      <EntryList
        {...shared}
        title="MCP servers"
        noun="server"
        intro="A step can call a server's tools once you name it under the step's “Model, tools and access”."
        entries={entriesOfMap(servers)}
        storage={inMap(SERVERS)}
        overrides={() => SERVER}
        shows={fitsTransport}
        otherWayToAdd={
          <DialogButton label="Paste JSON" icon={ClipboardPaste} operation="update_workflow_config">
            {(close) => <PasteDialog {...{ workflow, drafts }} taken={Object.keys(servers)} onClose={close} />}
          </DialogButton>
        }
      />
      <EntryList
        {...shared}
        title="Coding agents"
        noun="coding agent"
        intro="A step can name claude, codex, gemini or opencode with no entry here. Add one to adjust it, or for another."
        entries={entriesOfMap(valuesAt(files.config, AGENTS))}
        storage={inMap(AGENTS)}
        overrides={() => AGENT}
      />
    </>
  );
}

function ProgramFacts({ entry: { command, args, url, env, headers, selected_secrets } }: { entry: Values }) {
  const names = (map: unknown) => pairsOf(map).map(([name]) => name);
  return (
    <Facts
      facts={[
        [command ? "Command" : "Arguments", [...linesOf(command), ...linesOf(args)].join(" ")],
        ["Address", String(url ?? "")],
        ["Variables", names(env).join(", ")],
        ["Headers", names(headers).join(", ")],
        ["Secrets", linesOf(selected_secrets).join(", ")],
      ]}
    />
  );
}

const PASTED: FormField = {
  key: "mcp_servers",
  kind: "json",
  label: "Server entry",
  hint: "As the server's instructions give it. In place of a key, write secret:NAME and store it under Secrets.",
  placeholder: '{"mcpServers": {"files": {"command": "npx", "args": ["…"]}}}',
  required: true,
};

function PasteDialog(props: { workflow: string; drafts: string[]; taken: string[]; onClose: () => void }) {
  function save({ mcp_servers }: Values) {
    const servers = unwrapped((mcp_servers ?? {}) as Values);
    const names = Object.keys(servers);
    for (const name of names) refuseTaken(PASTED.key, name, props.taken);
    const did = `Added the server ${names.join(", ")}`;
    return saveEdit("update_workflow_config", props.workflow, did, nestedIn(SERVERS, servers));
  }
  return (
    <FormDialog
      title="Add servers from JSON"
      submitLabel="Add them"
      fields={{ data: [PASTED], error: null }}
      saved={{}}
      draftName={[...props.drafts, "pasted"]}
      save={save}
      onClose={props.onClose}
    />
  );
}
