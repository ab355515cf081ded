import "./Status.css";
import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CirclePause,
  CircleX,
  LoaderCircle,
  type LucideIcon,
  TriangleAlert,
} from "lucide-react";
import type { Schemas } from "../api/client";
import type { Tone } from "./Badge";

export type RunStatus = Schemas["Visit"]["status"];

export const STATUSES: Record<RunStatus, { label: string; tone: Tone; icon: LucideIcon }> = {
  queued: { label: "Queued", tone: "neutral", icon: CircleDashed },
  running: { label: "Running", tone: "busy", icon: LoaderCircle },
  waiting: { label: "Waiting", tone: "warn", icon: CirclePause },
  interrupted: { label: "Interrupted", tone: "warn", icon: TriangleAlert },
  completed: { label: "Completed", tone: "good", icon: CircleCheck },
  failed: { label: "Failed", tone: "bad", icon: CircleX },
  cancelled: { label: "Cancelled", tone: "neutral", icon: Ban },
  skipped: { label: "Skipped", tone: "neutral", icon: CircleMinus },
};

/** A run's or a visit's status. `compact` leaves the word to screen readers and the tooltip. */
export function Status({ status, compact }: { status: RunStatus; compact?: boolean }) {
  const { label, tone, icon: Icon } = STATUSES[status];
  return (
    <span className="status" data-tone={tone} title={label}>
      <Icon className={status === "running" ? "spin" : undefined} />
      <span className={compact ? "sr-only" : undefined}>{label}</span>
    </span>
  );
}
