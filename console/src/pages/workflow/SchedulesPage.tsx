import "./workflow.css";
import { CalendarClock, Pause, Pencil, Play, Plus, Trash2, Zap } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { dateTime, dayAndTime, sentenceCase } from "../../lib/format";
import { runLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { RouteChip } from "../../routes/RouteChip";
import { ActionButton } from "../../ui/ActionButton";
import { Confirm, DialogButton } from "../../ui/ActionDialog";
import { Badge, type Tone } from "../../ui/Badge";
import { Card, Facts } from "../../ui/Card";
import { Empty } from "../../ui/Empty";
import { PageBody } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { showSuccess } from "../../ui/Toasts";
import { ScheduleDialog } from "./ScheduleDialog";

const PAGE = 30;
const OUTCOMES: Record<Schemas["Tick"]["outcome"], Tone> = {
  started: "neutral",
  skipped: "neutral",
  missed: "warn",
  refused: "bad",
};

/** The settings of a schedule that this page reads. The API does not type them. */
type Settings = {
  cron_expression: string;
  timezone: string;
  enabled: boolean;
  route_selections: Record<string, string>;
  group_names: string[];
  pulse_review_only: boolean;
};

export function SchedulesPage({ workflow }: { workflow: string }) {
  return (
    <PageBody>
      <div className="row wrap">
        <span className="muted">Times are in your own time zone. Schedules fire while this server runs.</span>
        <span className="push">
          <DialogButton label="New schedule" icon={Plus} operation="create_schedule">
            {(close) => <ScheduleDialog workflow={workflow} onClose={close} />}
          </DialogButton>
        </span>
      </div>
      <QueryResult query={useRead("list_schedules", { workflow })}>
        {({ schedules }) =>
          schedules.length ? (
            <div className="cards">
              {schedules.map((schedule) => (
                <ScheduleCard key={schedule.id} workflow={workflow} schedule={schedule} />
              ))}
            </div>
          ) : (
            <Empty icon={CalendarClock} title="No schedules yet">
              Add one, and this workflow runs by itself, on the route that you choose.
            </Empty>
          )
        }
      </QueryResult>
      <History workflow={workflow} />
    </PageBody>
  );
}

function ScheduleCard({ workflow, schedule }: { workflow: string; schedule: Schemas["ScheduleStatus"] }) {
  const { id, words, next_at, last, built_in } = schedule;
  const { cron_expression, timezone, enabled, route_selections, group_names, pulse_review_only } =
    schedule.settings as Settings;
  const later = useRead(
    "preview_schedule",
    { workflow, id, after: next_at, count: 3 },
    { enabled, refetchInterval: false },
  );
  const chips = Object.entries(route_selections).map(([stepId, routeId]) => (
    <RouteChip key={stepId} workflow={workflow} stepId={stepId} routeId={routeId} />
  ));
  const toggleReason = `${enabled ? "Paused" : "Resumed"} the schedule ${id} in the console.`;
  function onStarted({ run_id }: Schemas["Fired"]) {
    showSuccess(`${id} has started.`, pulse_review_only ? undefined : ["Follow the run", runLink(run_id)]);
  }
  return (
    <Card
      title={id}
      beside={built_in ? <Badge>Built in</Badge> : enabled ? <Badge tone="good">On</Badge> : <Badge>Paused</Badge>}
      actions={
        <>
          {!built_in && (
            <>
              <Confirm
                label="Delete"
                variant="quiet"
                icon={Trash2}
                title={`Delete the schedule ${id}?`}
                submitLabel="Delete it"
                operation="delete_schedule"
                args={{ workflow, id, reason: `Deleted the schedule ${id} in the console.` }}
              >
                <p>Its history stays, and the changelog can bring it back.</p>
              </Confirm>
              <DialogButton label="Edit" icon={Pencil} variant="quiet" operation="create_schedule">
                {(close) => <ScheduleDialog workflow={workflow} schedule={schedule.settings} onClose={close} />}
              </DialogButton>
              <ActionButton
                operation="update_schedule"
                shownWith="trigger_schedule"
                args={{ workflow, id, enabled: !enabled, reason: toggleReason }}
                icon={enabled ? Pause : Play}
              >
                {enabled ? "Pause" : "Resume"}
              </ActionButton>
            </>
          )}
          <ActionButton
            operation="trigger_schedule"
            shownWith={pulse_review_only ? "trigger_pulse" : undefined}
            args={{ workflow, id }}
            onDone={onStarted}
            icon={Zap}
          >
            Run now
          </ActionButton>
        </>
      }
    >
      <Facts
        facts={[
          [
            "When",
            <span key="when">
              {words}{" "}
              <span className="muted">
                · {timezone} · <code>{cron_expression}</code>
              </span>
            </span>,
          ],
          ["Does", pulse_review_only && "Reviews past runs with Pulse"],
          ["Takes", chips.length > 0 && <span className="row wrap">{chips}</span>],
          ["Groups", group_names.join(", ")],
          [
            "Next",
            next_at && (
              <span>
                {dayAndTime(next_at)}{" "}
                <span className="muted">
                  (<Time at={next_at} />)
                </span>
              </span>
            ),
          ],
          ["Then", enabled && <span className="muted">{later.data?.times.map(dayAndTime).join(" · ")}</span>],
          [
            "Last",
            last && (
              <span>
                <Outcome tick={last} /> <Time at={last.due_at} /> <span className="muted">{last.reason}</span>
              </span>
            ),
          ],
        ]}
      />
    </Card>
  );
}

/** The status of the run that a tick started, or else why it started none. */
function Outcome({ tick }: { tick: Schemas["Tick"] }) {
  if (tick.run_status) return <Status status={tick.run_status} />;
  return <Badge tone={OUTCOMES[tick.outcome]}>{tick.held ? "Held" : sentenceCase(tick.outcome)}</Badge>;
}

function History({ workflow }: { workflow: string }) {
  const older_than = useParams()[0].get("before");
  const ticks = useRead("get_schedule_history", { workflow, older_than, limit: PAGE + 1 }).data?.ticks;
  if (!ticks?.length) return null;
  return (
    <>
      <Card title="History" flush>
        <Table
          label="Schedule history"
          rows={ticks.slice(0, PAGE)}
          rowKey={(tick) => tick.position}
          columns={[
            {
              name: "Due",
              cell: ({ due_at, through }) => dateTime(due_at) + (through ? ` to ${dateTime(through)}` : ""),
            },
            { name: "Schedule", cell: (tick) => tick.schedule_id + (tick.manual ? " (Run now)" : "") },
            { name: "Outcome", cell: (tick) => <Outcome tick={tick} /> },
            {
              name: "Run, or why not",
              kind: "wide",
              cell: ({ reason, run_ids }) => (
                <span className="row wrap tick-reason">
                  {run_ids.map((runId) => (
                    <Link key={runId} href={runLink(runId)} className="mono">
                      {runId}
                    </Link>
                  ))}
                  {reason}
                </span>
              ),
            },
          ]}
        />
      </Card>
      <Pager older={ticks.length > PAGE ? ticks[PAGE - 1]?.position : undefined} />
    </>
  );
}
