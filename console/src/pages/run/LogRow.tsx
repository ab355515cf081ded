import { ChevronDown, ChevronRight, CornerDownRight, FileText, Gauge } from "lucide-react";
import { memo, useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { clock, formatCount } from "../../lib/format";
import { useOutline, useStepTitle } from "../../lib/labels";
import { runFileLink, runLink } from "../../lib/links";
import { endTime } from "../../lib/status";
import { RouteChip } from "../../routes/RouteChip";
import { Badge } from "../../ui/Badge";
import { Highlight } from "../../ui/Highlight";
import { Markdown } from "../../ui/Markdown";
import { STATUSES, Status } from "../../ui/Status";
import { stepType } from "../../ui/stepTypes";
import { Elapsed } from "../../ui/Time";
import { HttpDetails } from "./HttpDetails";
import type { Line } from "./logLines";

const SHOWN = { characters: 1200, lines: 14, files: 12 };

interface VisitProps {
  run: Schemas["Run"];
  visit: Schemas["LoggedVisit"];
  evaluating: boolean;
  open: boolean;
  search: string;
  onToggle: (visit: number) => void;
}

export function VisitRow({ run, visit, evaluating, open, search, onToggle }: VisitProps) {
  const place = { workflow: run.workflow, runId: run.run_id };
  const titleOf = useStepTitle(run.workflow, run.run_id);
  const scripted = useOutline(run.workflow, run.run_id).data?.scripted.includes(visit.step_id) ?? true;
  const type = stepType(visit.type === "regular" && !scripted ? "message_sequence" : visit.type);
  return (
    <button type="button" className="log-visit" aria-expanded={open} onClick={() => onToggle(visit.number)}>
      <span className="row wrap">
        {open ? <ChevronDown className="muted" /> : <ChevronRight className="muted" />}
        <Status status={visit.status} compact />
        <strong>
          <Highlight search={search}>{titleOf(visit.step_id)}</Highlight>
        </strong>
        <span className="row toned small log-type" data-tone={type.tone} title={`Ran as ${visit.type}`}>
          <type.icon />
          {type.label}
        </span>
        {visit.parent_step_id && (
          <span className="sub-agent row small">
            <CornerDownRight />
            Sub-agent of {titleOf(visit.parent_step_id)}
            {visit.task_id && `: ${visit.task_id}`}
          </span>
        )}
        {visit.type !== "routing" && <RouteChip {...place} stepId={visit.route_step_id} routeId={visit.route_id} />}
        <RouteChip {...place} stepId={visit.step_id} routeId={visit.selected_route_id} />
        {evaluating && <Badge icon={Gauge}>Evaluation</Badge>}
        {visit.reused && <Badge>Reused</Badge>}
      </span>
      <TimelineBar run={run} visit={visit} />
      <span className="muted small">
        <Elapsed from={visit.started_at} to={visit.ended_at ?? endTime(run)} />
      </span>
    </button>
  );
}

/** A bar that shows when the visit ran, within the whole run. */
function TimelineBar({ run, visit }: Pick<VisitProps, "run" | "visit">) {
  const start = Date.parse(run.created_at);
  const share = (at: string) => Math.min(1, (Date.parse(at) - start) / (Date.parse(run.updated_at) - start || 1));
  const [from, to] = [share(visit.started_at), share(visit.ended_at ?? run.updated_at)];
  return (
    <span className="log-timeline" data-tone={STATUSES[visit.status].tone} aria-hidden>
      <i style={{ left: `${from * 100}%`, width: `${(to - from) * 100}%` }} />
    </span>
  );
}

interface LineProps {
  line: Line;
  at?: string;
  search: string;
}

export const LineRow = memo(function LineRow({ line, at, search }: LineProps) {
  const [expanded, setExpanded] = useState(false);
  const uncut = line.label === "Failed";
  const full = line.text.trimEnd();
  const start = line.folded ? "" : full.slice(0, SHOWN.characters).split("\n", SHOWN.lines).join("\n");
  const text = expanded || uncut ? full : start;
  return (
    <div className="log-line" data-form={line.form}>
      <span className="toned small log-label" data-tone={line.tone ?? "neutral"}>
        {line.label}
      </span>
      <div>
        {line.name && (
          <code className="log-name">
            <Highlight search={search}>{line.name}</Highlight>
          </code>
        )}
        {text &&
          (line.form === "markdown" && !search ? (
            <Markdown>{text}</Markdown>
          ) : (
            <pre>
              <Highlight search={search}>{text}</Highlight>
            </pre>
          ))}
        {start !== full && !uncut && (
          <button type="button" className="muted small link-button" onClick={() => setExpanded(!expanded)}>
            {expanded ? "Show less" : `Show all ${formatCount(full.length)} characters`}
          </button>
        )}
        {line.note && <div className="muted small">{line.note}</div>}
        {line.request && <HttpDetails request={line.request} />}
      </div>
      <span className="muted small log-clock">{at && clock(at)}</span>
    </div>
  );
});

export function FilesRow({ runId, files, search }: { runId: string; files: Schemas["File"][]; search: string }) {
  return (
    <div className="log-line">
      <span className="muted small log-label">Files</span>
      <div className="row wrap">
        {files.slice(0, SHOWN.files).map(({ path }) => (
          <Link key={path} href={runFileLink(runId, path)}>
            <Badge icon={FileText}>
              <Highlight search={search}>{path.split("/").slice(2).join("/")}</Highlight>
            </Badge>
          </Link>
        ))}
        {files.length > SHOWN.files && (
          <Link href={runLink(runId, "files")}>and {files.length - SHOWN.files} more</Link>
        )}
      </div>
    </div>
  );
}
