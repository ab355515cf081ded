import type { RunStatus } from "../ui/Status";

export const isActive = (status: RunStatus | null | undefined) => status === "queued" || status === "running";
export const isFinished = (status: RunStatus) => ["completed", "failed", "cancelled"].includes(status);

/** When the run stopped, or null if it is still going. */
export function endTime(run: { status: RunStatus; updated_at: string }): string | null {
  return isFinished(run.status) || run.status === "interrupted" ? run.updated_at : null;
}
