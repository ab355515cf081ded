import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { runLink, workflowLink } from "../lib/links";
import { HealthBadge } from "../ui/HealthBadge";
import { Status } from "../ui/Status";
import { Time } from "../ui/Time";

/** How a route stands. An unresolved failure, a reported problem or a waiting run comes before the latest run. */
export function RouteStatus({ workflow, route }: { workflow: string; route: Schemas["RouteActivity"] }) {
  const { blocker, update } = route;
  const run = blocker ?? route.run;
  const problem = blocker?.status !== "failed" && (update?.status === "blocked" || update?.status === "attention");
  if (problem) {
    return (
      <Link href={update.run_id ? runLink(update.run_id) : workflowLink(workflow, "activity")} className="row">
        <HealthBadge report={update} />
        <Age at={update.at} />
      </Link>
    );
  }
  if (!run) return <span className="muted">No runs yet</span>;
  return (
    <Link href={runLink(run.run_id)} className="row">
      <Status status={run.status} />
      <Age at={run.created_at} />
    </Link>
  );
}

function Age({ at }: { at: string }) {
  return (
    <span className="muted small push">
      <Time at={at} />
    </span>
  );
}
