import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

type NameIn<Path> = Path extends `/api/ops/${infer Name}` ? Name : never;
type Post<Name extends Operation> = paths[`/api/ops/${Name}`]["post"];

export type Operation = NameIn<keyof paths>;
export type Arguments<Name extends Operation> = NonNullable<Post<Name>["requestBody"]>["content"]["application/json"];
export type Result<Name extends Operation> = Post<Name>["responses"][200]["content"]["application/json"];

/** A failed request, with the server's error code, or with "unreachable" if the server gave none. */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly detail?: Schemas["RefusalDetail"] | null,
  ) {
    super(message);
  }
}

/** The cookie counts only with this header. Unlike a cookie, localStorage is not shared with the host's other ports. */
const SESSION_KEY = "Turnout-Session-Key";
const sessionKey = () => localStorage.getItem(SESSION_KEY) ?? "";

/** The token of a personal link to one question. With it, the page calls /link/ in place of /api/. */
export const questionToken = () => new URLSearchParams(location.hash.slice(1)).get("link");

async function post(path: string, headers?: Record<string, string>, json?: string): Promise<Response> {
  const token = questionToken();
  const [name, value] = token ? ["Authorization", `Bearer ${token}`] : [SESSION_KEY, sessionKey()];
  const init = { method: "POST", headers: { [name]: value, ...headers }, body: json };
  const reply = await fetch(`/${token ? "link" : "api"}/${path}`, init).catch(() => null);
  if (reply?.ok) return reply;
  const body: Schemas["ErrorReply"] | null = await reply?.json().catch(() => null);
  if (body?.error) throw new ApiError(body.error.code, body.error.message, body.error.detail);
  const problem = reply ? `The server failed with status ${reply.status}. Its log says why.` : "";
  throw new ApiError("unreachable", problem || "The server does not answer. Is turnout serve still running?");
}

/** Calls an operation, and throws an `ApiError` if it is refused. */
export async function call<Name extends Operation>(name: Name, args: Arguments<Name>): Promise<Result<Name>> {
  return (await post(`ops/${name}`, { "Content-Type": "application/json" }, JSON.stringify(args))).json();
}

export async function signIn(token: string) {
  const reply = await post("sign-in", { Authorization: `Bearer ${token}` });
  localStorage.setItem(SESSION_KEY, reply.headers.get(SESSION_KEY) ?? "");
}

export async function signOut() {
  await post("sign-out");
  localStorage.removeItem(SESSION_KEY);
}

export type LinkedFolder = { workflow: string } | { run_id: string };

/** The URL, ending in a slash, under which a workflow's reports or a run's files can be read for an hour. */
export async function fileLink(folder: LinkedFolder): Promise<string> {
  const link: Schemas["FileLink"] = await (await post(`file-link?${new URLSearchParams(folder)}`)).json();
  return link.url;
}

/** An address under /api/ that an image or a link can use, though neither can send a header. */
export const withCredentials = (url: string) =>
  questionToken() ? url : `${url}?${new URLSearchParams({ session_key: sessionKey() })}`;

export function eventsUrl(runId: string, after: string): string {
  return `/api/runs/${encodeURIComponent(runId)}/events?${new URLSearchParams({ after, session_key: sessionKey() })}`;
}
