import "./ChildProgress.css";
import type { Schemas } from "../../api/client";
import { formatCount } from "../../lib/format";
import { type RunStatus, STATUSES } from "../../ui/Status";

type Counts = Schemas["ChildCounts"];

const ORDER: RunStatus[] = ["completed", "failed", "cancelled", "skipped", "running", "waiting", "queued"];
const ENDED = ORDER.slice(0, 4);

/** The statuses that occur, each with its count. A skipped item has no run, so it counts only in the total. */
export function countsByStatus({ total, statuses }: Counts): [RunStatus, number][] {
  const counted = Object.values(statuses).reduce((sum, count) => sum + count, 0);
  const all: Counts["statuses"] = { ...statuses, skipped: total - counted };
  return ORDER.map((status): [RunStatus, number] => [status, all[status] ?? 0]).filter(([, count]) => count > 0);
}

/** How far a step's child runs have got, as a bar and in words. */
export function ChildProgress({ counts }: { counts: Counts }) {
  const parts = countsByStatus(counts);
  const ended = parts.reduce((sum, [status, count]) => sum + (ENDED.includes(status) ? count : 0), 0);
  return (
    <>
      <div
        className="child-progress"
        role="progressbar"
        aria-label="Ended"
        aria-valuemax={counts.total}
        aria-valuenow={ended}
      >
        {parts.map(([status, count]) => (
          <span key={status} className="toned" data-tone={STATUSES[status].tone} style={{ flex: count }} />
        ))}
      </div>
      <p className="muted">
        {formatCount(ended)} of {formatCount(counts.total)} ended
        {parts.map(([status, count]) => ` · ${formatCount(count)} ${status}`)}
      </p>
    </>
  );
}
