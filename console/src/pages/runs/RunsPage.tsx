import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { List } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { read } from "../../api/queries";
import { dateTime } from "../../lib/format";
import { useWorkflowLabel } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { endTime } from "../../lib/status";
import { RouteChip } from "../../routes/RouteChip";
import { RouteFilter, useRouteFilter } from "../../routes/RouteFilter";
import { Badge } from "../../ui/Badge";
import { Empty } from "../../ui/Empty";
import { PageBody } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Elapsed } from "../../ui/Time";
import { RunFilters, useRunFilters } from "./RunFilters";

const PAGE = 50;

/** One workflow's runs, or those of all. */
export function RunsPage({ workflow }: { workflow?: string }) {
  const { route } = useRouteFilter();
  const { filters, filtered } = useRunFilters();
  const query = useQuery({
    ...read("list_runs", { workflow, route, ...filters, limit: PAGE + 1 }, { refetchInterval: 2000 }),
    placeholderData: keepPreviousData,
  });
  return (
    <PageBody>
      {workflow && <RouteFilter workflow={workflow} />}
      <RunFilters workflow={workflow} />
      <QueryResult query={query}>
        {({ runs }) => (
          <>
            {runs.length ? (
              <RunTable runs={runs.slice(0, PAGE)} named={!workflow} />
            ) : filtered ? (
              <Empty icon={List} title="No run matches these filters" />
            ) : (
              <Empty icon={List} title={route ? "No run has taken this route" : "No runs yet"}>
                Start one with a workflow's Run button, from a schedule, or with <code>turnout run</code>.
              </Empty>
            )}
            <Pager older={runs.length > PAGE ? runs[PAGE - 1]?.created_at : undefined} />
          </>
        )}
      </QueryResult>
    </PageBody>
  );
}

function RunTable({ runs, named }: { runs: Schemas["RunSummary"][]; named: boolean }) {
  return (
    <div className="framed">
      <Table
        label="Runs"
        rows={runs}
        rowKey={(run) => run.run_id}
        columns={[
          {
            name: "Status",
            cell: (run) => (
              <Link href={runLink(run.run_id)} className="row-link row">
                <Status status={run.status} />
                {run.pruned && <Badge title="Its files and logs are gone">Pruned</Badge>}
              </Link>
            ),
          },
          named && { name: "Workflow", cell: (run) => <Label workflow={run.workflow} /> },
          runs.some((run) => run.route_id) && {
            name: "Route",
            cell: (run) =>
              run.route_id && <RouteChip workflow={run.workflow} stepId={run.route_step_id} routeId={run.route_id} />,
          },
          {
            name: "Outcome",
            kind: "wide",
            cell: (run) => outcome(run) && <span className="muted">{outcome(run)}</span>,
          },
          runs.some((run) => run.group_name) && { name: "Group", cell: (run) => run.group_name },
          runs.some((run) => run.schedule_id) && {
            name: "Schedule",
            desktopOnly: true,
            cell: (run) => run.schedule_id,
          },
          { name: "Run", desktopOnly: true, cell: (run) => <code className="muted">{run.run_id}</code> },
          {
            name: "Took",
            kind: "number",
            desktopOnly: true,
            cell: (run) => <Elapsed from={run.created_at} to={endTime(run)} />,
          },
          { name: "Started", cell: (run) => <time dateTime={run.created_at}>{dateTime(run.created_at)}</time> },
        ]}
      />
    </div>
  );
}

function Label({ workflow }: { workflow: string }) {
  return useWorkflowLabel(workflow);
}

function outcome({ error_gist, questions, evaluation }: Schemas["RunSummary"]): string {
  const scores = evaluation.filter(({ status }) => status === "scored");
  const scored = scores.map(({ step_id, score, max_score }) => `${step_id} ${score}/${max_score}`);
  return error_gist ?? questions[0]?.question ?? scored.join(" · ");
}
