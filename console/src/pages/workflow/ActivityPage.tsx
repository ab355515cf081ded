import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { plural } from "../../lib/format";
import { runLink, workflowLink } from "../../lib/links";
import { RouteChip, RouteName } from "../../routes/RouteChip";
import { RouteFilter, useRoutingFilter } from "../../routes/RouteFilter";
import { RouteStatus } from "../../routes/RouteStatus";
import { Confirm } from "../../ui/ActionDialog";
import { Badge } from "../../ui/Badge";
import { Card, Facts } from "../../ui/Card";
import { HealthBadge, PulseBadge } from "../../ui/HealthBadge";
import { Notice } from "../../ui/Notice";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { DismissFailure } from "../runs/DismissFailure";

export function ActivityPage({ workflow }: { workflow: string }) {
  const { route, isOn } = useRoutingFilter(workflow);
  return (
    <PageBody>
      <RouteFilter workflow={workflow} routesOnly />
      <QueryResult query={useRead("get_activity", { workflow })}>
        {(activity) => (
          <>
            {activity.refused.map(({ schedule_id, reason }) => (
              <Notice key={schedule_id} tone="bad">
                The schedule{" "}
                <Link href={workflowLink(workflow, "schedules")}>
                  <strong>{schedule_id}</strong>
                </Link>{" "}
                could not start a run. {reason}
              </Notice>
            ))}
            <Routes
              workflow={workflow}
              routes={activity.routes.filter((each) => !route || isOn(each.routing_step_id ?? "", each.route_id ?? ""))}
            />
            <Failures workflow={workflow} activity={activity} />
            <Updates workflow={workflow} route={route} />
          </>
        )}
      </QueryResult>
    </PageBody>
  );
}

function Routes({ workflow, routes }: { workflow: string; routes: Schemas["RouteActivity"][] }) {
  return (
    <div className="framed">
      <Table
        label="Routes"
        rows={routes}
        rowKey={(each) => `${each.routing_step_id}=${each.route_id}`}
        columns={[
          {
            name: "Route",
            cell: (each) => <RouteName workflow={workflow} stepId={each.routing_step_id} routeId={each.route_id} />,
          },
          { name: "Status", cell: (route) => <RouteStatus workflow={workflow} route={route} /> },
          { name: "Held up by", kind: "wide", cell: obstacle },
          {
            name: "Latest run",
            desktopOnly: true,
            cell: ({ run }) =>
              run && (
                <Link href={runLink(run.run_id)}>
                  <Status status={run.status} />
                </Link>
              ),
          },
          { name: "Pulse", desktopOnly: true, cell: ({ pulse }) => pulse && <PulseBadge report={pulse} /> },
        ]}
      />
    </div>
  );
}

function obstacle({ blocker, update }: Schemas["RouteActivity"]) {
  const reported = (update?.status === "blocked" || update?.status === "attention") && update.title;
  return blocker?.error_gist || reported || blocker?.questions[0]?.question;
}

/** The unresolved failures of the whole workflow, which a route filter never hides. */
function Failures({ workflow, activity }: { workflow: string; activity: Schemas["Activity"] }) {
  const { failures, failure_count } = activity;
  if (!failure_count) return null;
  const actions = (
    <>
      {failure_count > failures.length && <Link href={workflowLink(workflow, "runs?status=unresolved")}>See all</Link>}
      <Confirm
        label="Dismiss all"
        title={`Dismiss ${plural(failure_count, "failure")}?`}
        submitLabel="Dismiss"
        operation="dismiss_all_failures"
        args={{ workflow }}
      >
        <p>They stop needing attention. Each run stays failed, and can be resumed or forked until it is pruned.</p>
      </Confirm>
    </>
  );
  return (
    <Card title="Unresolved failures" beside={<Badge tone="bad">{failure_count}</Badge>} actions={actions} flush>
      <Table
        label="Unresolved failures"
        rows={failures}
        rowKey={(run) => run.run_id}
        columns={[
          { name: "Failed", cell: (run) => <Time at={run.updated_at} /> },
          failures.some((run) => run.route_id) && {
            name: "Route",
            cell: (run) => <RouteName workflow={workflow} stepId={run.route_step_id} routeId={run.route_id} />,
          },
          failures.some((run) => run.group_name) && { name: "Group", cell: (run) => run.group_name },
          { name: "Error", kind: "wide", cell: (run) => <Link href={runLink(run.run_id)}>{run.error_gist}</Link> },
          { name: "Dismiss", kind: "number", cell: (run) => <DismissFailure runId={run.run_id} compact /> },
        ]}
      />
    </Card>
  );
}

function Updates({ workflow, route }: { workflow: string; route?: Record<string, string> }) {
  const notifications = useRead("list_notifications", { workflow, route, limit: 30 }).data?.notifications;
  if (!notifications?.length) return null;
  return (
    <Card title="Updates" flush>
      <ul className="rows">
        {notifications.map(({ id, kind, run_id, at, digest, receipts }) => (
          <li key={id}>
            <details className="entry">
              <summary>
                <HealthBadge report={digest} labels={{ waiting: "Asked you" }} />
                <span className="truncate">{digest.title}</span>
                {digest.routes?.slice(0, 3).map((entry) => (
                  <RouteChip
                    key={`${entry.routing_step_id}=${entry.route_id}`}
                    workflow={workflow}
                    stepId={entry.routing_step_id}
                    routeId={entry.route_id}
                  />
                ))}
                <span className="push muted">
                  <Time at={at} />
                </span>
              </summary>
              <div className="stack">
                <Content content={digest} />
                {digest.routes?.map((entry) => (
                  <div key={`${entry.routing_step_id}=${entry.route_id}`} className="stack">
                    <h3>{`${entry.label}: ${entry.title}`}</h3>
                    <Content content={entry} />
                  </div>
                ))}
                {receipts.map(
                  ({ url_hash, name, problem }) =>
                    problem && <Notice key={url_hash} tone="warn">{`Not sent to ${name}: ${problem}`}</Notice>,
                )}
                {kind !== "pulse" && run_id && (
                  <p>
                    <Link href={runLink(run_id)}>Open the run</Link>
                  </p>
                )}
              </div>
            </details>
          </li>
        ))}
      </ul>
    </Card>
  );
}

/** A notification's text is plain, and may quote a draft that awaits approval, so it is never rendered as Markdown. */
function Content({ content: { message, fields = [], sections = [] } }: { content: Schemas["Digest"] }) {
  return (
    <>
      {message && <p className="multiline">{message}</p>}
      {fields.length > 0 && <Facts facts={fields.map(({ label, value }) => [label, value])} />}
      {sections.map(({ heading, body }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two sections can have one heading
        <div key={index}>
          <h4>{heading}</h4>
          <p className="multiline">{body}</p>
        </div>
      ))}
    </>
  );
}
