import type { Schemas } from "../api/client";
import { Badge, type Tone } from "./Badge";

type Report = Pick<Schemas["StatusReport"], "status" | "title">;

const STATUSES: Record<Report["status"], [string, Tone]> = {
  ok: ["OK", "good"],
  completed: ["Completed", "good"],
  attention: ["Needs a look", "warn"],
  waiting: ["Waiting for you", "warn"],
  blocked: ["Blocked", "bad"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
};

/** The status that a notification gave. `labels` replaces the usual wording of some statuses. */
export function HealthBadge({
  report,
  labels,
}: {
  report: Report;
  labels?: Partial<Record<Report["status"], string>>;
}) {
  const [label, tone] = STATUSES[report.status];
  return (
    <Badge tone={tone} title={report.title}>
      {labels?.[report.status] ?? label}
    </Badge>
  );
}

/** Pulse's status of a route. It covers only Pulse's own findings, so it never calls the route healthy. */
export function PulseBadge({ report }: { report: Report }) {
  return <HealthBadge report={report} labels={{ ok: "No findings" }} />;
}
