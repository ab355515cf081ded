import { useQuery } from "@tanstack/react-query";
import { useCallback } from "react";
import { read } from "../api/queries";

// Many components on a page ask for a label, and none of them should poll.
const NO_POLLING = { refetchInterval: false, staleTime: 30_000 } as const;

/** The workflow's outline: the current one, or that of a run's revision. */
export function useOutline(workflow: string, runId?: string) {
  return useQuery({ ...read("get_outline", { workflow, run_id: runId }), ...NO_POLLING });
}

/** A function from a step's id to its title, or to the id if it has none. */
export function useStepTitle(workflow: string, runId?: string) {
  const titles = useOutline(workflow, runId).data?.titles;
  return useCallback(
    (stepId: string) => (titles && Object.hasOwn(titles, stepId) && titles[stepId]) || stepId,
    [titles],
  );
}

export function useWorkflows() {
  return useQuery({ ...read("list_workflows", {}), ...NO_POLLING }).data?.workflows ?? [];
}

export function useWorkflowLabel(workflow: string): string {
  const found = useWorkflows().find(({ id, folder }) => id === workflow || folder === workflow);
  return found?.label || found?.id || workflow;
}

/** The names that are recorded for an act that no user did. No user can have one of them. */
const ACTORS = new Map([
  ["http", "Owner"],
  ["cli", "Command line"],
  ["mcp", "MCP client"],
  ["python", "Python program"],
  ["builder", "Builder"],
  ["pulse", "Pulse"],
]);

export const actorName = (actor: string) => ACTORS.get(actor) ?? actor;
