import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { actorName } from "../../lib/labels";
import { QueryResult } from "../../ui/QueryResult";
import { Time } from "../../ui/Time";
import type { Plan } from "../plan";
import { PreviewDialog } from "./PreviewDialog";

/** Reverts the latest change that still stands. Using it again goes further back. */
export function UndoDialog({ workflow, plan, onClose }: { workflow: string; plan: Plan; onClose: () => void }) {
  const query = useRead("get_changelog", { workflow }, { refetchInterval: false, staleTime: 0 });
  // A list from an earlier use of the dialog would name the wrong change.
  const changelog = query.isFetchedAfterMount ? query.data : undefined;
  const entry = changelog && latestStanding(changelog);
  return (
    <PreviewDialog
      {...{ workflow, plan, onClose }}
      title="Undo the last change?"
      submitLabel="Undo"
      edit={entry && { operation: "revert_change", arguments: { change_id: entry.change_id } }}
      reason={`Undo: ${entry?.reason.slice(0, 200)}`}
    >
      <QueryResult query={{ data: changelog, error: query.error }}>
        {() =>
          entry ? (
            <div>
              <strong>{entry.reason}</strong>
              <p className="muted small">
                By {actorName(entry.actor)}, <Time at={entry.time} />
              </p>
            </div>
          ) : (
            <p>There is no change to undo.</p>
          )
        }
      </QueryResult>
    </PreviewDialog>
  );
}

/** Skips each undo together with the change that it undid. An undo that was itself undone counts for nothing. */
function latestStanding({ entries }: Schemas["Changelog"]) {
  const undone = new Set<string>();
  for (const entry of entries.toReversed()) {
    if (undone.has(entry.change_id)) continue;
    if (!entry.reverts) return entry.revertible ? entry : undefined;
    undone.add(entry.reverts);
  }
}
