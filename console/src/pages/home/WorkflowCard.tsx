import { CalendarClock, Coins } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { cost, dateTime } from "../../lib/format";
import { workflowLink } from "../../lib/links";
import { RouteName } from "../../routes/RouteChip";
import { RouteStatus } from "../../routes/RouteStatus";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { PulseBadge } from "../../ui/HealthBadge";
import { STATUSES } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { StartRun } from "../runs/StartRun";

export function WorkflowCard({ summary }: { summary: Schemas["WorkflowSummary"] }) {
  const { workflow, label, routes = [], recent = [], next_at, spend } = summary;
  const title = <Link href={workflowLink(workflow)}>{label}</Link>;
  if (!spend) return <Card title={title} beside={<Badge tone="bad">Does not load</Badge>} />;
  const actions = (
    <>
      <Link href={workflowLink(workflow, "schedules")} className="row muted workflow-fact">
        <CalendarClock />
        {next_at ? (
          <span>
            Next run <Time at={next_at} />
          </span>
        ) : (
          "Not scheduled"
        )}
      </Link>
      <Link href={workflowLink(workflow, "costs")} className="row muted workflow-fact">
        <Coins />
        {cost(spend)} in 30 days
      </Link>
      <StartRun workflow={workflow} variant="plain" />
    </>
  );
  return (
    <Card title={title} beside={<RecentRuns workflow={workflow} runs={recent} />} actions={actions} flush>
      <ul className="route-tiles">
        {routes.map((route) => (
          <li key={`${route.routing_step_id}=${route.route_id}`}>
            {routes.length > 1 && (
              <div>
                <RouteName workflow={workflow} stepId={route.routing_step_id} routeId={route.route_id} />
              </div>
            )}
            <RouteStatus workflow={workflow} route={route} />
            <Link href={workflowLink(workflow, "pulse")} className="row muted small">
              Pulse <span className="push">{route.pulse ? <PulseBadge report={route.pulse} /> : "Not reviewed"}</span>
            </Link>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function RecentRuns({ workflow, runs }: { workflow: string; runs: Schemas["RecentRun"][] }) {
  if (!runs.length) return null;
  return (
    <Link href={workflowLink(workflow, "runs")} className="recent-runs" aria-label="Latest runs">
      {runs.map(({ run_id, status, created_at }) => (
        <i
          key={run_id}
          data-tone={STATUSES[status].tone}
          title={`${STATUSES[status].label}, ${dateTime(created_at)}`}
        />
      ))}
    </Link>
  );
}
