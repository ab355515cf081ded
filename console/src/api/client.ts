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
  ) {
    super(message);
  }
}

async function post(path: string, init: RequestInit): Promise<Response> {
  const reply = await fetch(`/api/${path}`, { method: "POST", ...init }).catch(() => null);
  if (reply?.ok) return reply;
  const body: Schemas["ErrorReply"] | null = await reply?.json().catch(() => null);
  if (body?.error) throw new ApiError(body.error.code, body.error.message);
  const problem = reply ? `The server failed with status ${reply.status}. Its log says why.` : "";
  throw new ApiError("unreachable", problem || "The server does not answer. Is turnout serve still running?");
}

/** Calls an operation, and throws an `ApiError` if it is refused. */
export async function call<Name extends Operation>(name: Name, args: Arguments<Name>): Promise<Result<Name>> {
  const headers = { "Content-Type": "application/json" };
  return (await post(`ops/${name}`, { headers, body: JSON.stringify(args) })).json();
}

export const signIn = (token: string) => post("sign-in", { headers: { Authorization: `Bearer ${token}` } });
export const signOut = () => post("sign-out", {});
