import { BellOff } from "lucide-react";
import { ActionButton } from "../../ui/ActionButton";

/** Marks a failed run as needing no more attention. In a list it is `compact`, with only its icon. */
export function DismissFailure({ runId, compact }: { runId: string; compact?: boolean }) {
  return (
    <ActionButton
      operation="dismiss_failure"
      args={{ run_id: runId }}
      icon={BellOff}
      variant={compact ? "quiet" : "plain"}
      aria-label={compact ? "Dismiss this failure" : undefined}
    >
      {!compact && "Dismiss"}
    </ActionButton>
  );
}
