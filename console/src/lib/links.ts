import type { Schemas } from "../api/client";

export function workflowLink(workflow: string, page = ""): string {
  return `/workflows/${encodeURIComponent(workflow)}${page && `/${page}`}`;
}

export const builderLink = (workflow: string) => `${workflowLink(workflow)}?builder=open`;

/** A step in the inspector, or in the `editor`. `run` is the failed run that it is opened to fix. */
export function stepLink(workflow: string, step: string, { editor, run }: { editor?: boolean; run?: string } = {}) {
  return `${workflowLink(workflow)}?${new URLSearchParams({ step, ...(editor && { editor: "open" }), ...(run && { run }) })}`;
}

export const questionLink = (id: string) => `/questions/${encodeURIComponent(id)}`;

export function runLink(runId: string, page = ""): string {
  return `/runs/${encodeURIComponent(runId)}${page && `/${page}`}`;
}

export const runFileLink = (runId: string, path: string) => runLink(runId, `files?${new URLSearchParams({ path })}`);

/** The workflow that the URL names. Wouter's own parameter is already half decoded, which garbles a "%". */
export function workflowInUrl(): string {
  const segment = location.pathname.split("/")[2] ?? "";
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** The name to give operations for the workflow in this folder: its id, or the folder if the id is ambiguous. */
export function workflowName(folder: string, all: Schemas["Listed"][]): string {
  const workflow = all.find((each) => each.folder === folder);
  return workflow && !workflow.error && all.filter(({ id }) => id === workflow.id).length === 1 ? workflow.id : folder;
}
