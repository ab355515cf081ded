import { useQuery } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { useMemo } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { read } from "../../api/queries";
import { useWorkflowLabel, useWorkflows } from "../../lib/labels";
import { runLink, workflowLink, workflowName } from "../../lib/links";
import { isActive } from "../../lib/status";
import { RouteChip } from "../../routes/RouteChip";
import { useRouteFilter } from "../../routes/RouteFilter";
import { NoSuchPage } from "../../ui/NoSuchPage";
import { PageBody, PageHeader, Tabs } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { CostsPage } from "../workflow/CostsPage";
import { RunFiles } from "./FileBrowser";
import { Logs } from "./Logs";
import { RunActions } from "./RunActions";
import { RunOverview } from "./RunOverview";

export function RunPage({ runId, page = "" }: { runId: string; page?: string }) {
  const query = useQuery({
    ...read("get_run", { run_id: runId }),
    refetchInterval: ({ state }) => (isActive(state.data?.status) ? 500 : 3000),
  });
  const { data } = query;
  // Two workflows can have one id, and then only the run's folder says which is its own.
  const workflow = workflowName(data?.folder.replace(/\/runs\/[^/]+$/, "") ?? "", useWorkflows());
  const run = useMemo(() => data && { ...data, workflow }, [data, workflow]);
  if (run) return <Run run={run} page={page} />;
  return (
    <>
      <PageHeader title={runId} />
      <PageBody>
        <QueryResult query={query}>{() => null}</QueryResult>
      </PageBody>
    </>
  );
}

function Run({ run, page }: { run: Schemas["Run"]; page: string }) {
  const { workflow, run_id: runId } = run;
  const pages = [
    ["", "Overview", <RunOverview key="overview" run={run} />],
    ["logs", "Logs", <Logs key="logs" run={run} />],
    ["files", "Files", <RunFiles key="files" runId={runId} />],
    ["costs", "Costs", <CostsPage key="costs" workflow={workflow} runId={runId} />],
  ] as const;
  return (
    <>
      <PageHeader
        title={runId}
        above={
          <>
            <Link href={workflowLink(workflow)}>{useWorkflowLabel(workflow)}</Link>
            <ChevronRight />
            <Link href={workflowLink(workflow, "runs")}>Runs</Link>
          </>
        }
        beside={
          <>
            <span role="status">
              <Status status={run.status} />
            </span>
            <RouteChip workflow={workflow} runId={runId} stepId={run.route_step_id} routeId={run.route_id} />
          </>
        }
        actions={<RunActions run={run} />}
      >
        <Tabs
          label="Run"
          tabs={pages.map(([path, name]) => [name, runLink(runId, path)])}
          search={useRouteFilter().search}
        />
      </PageHeader>
      {pages.find(([path]) => path === page)?.[2] ?? <NoSuchPage />}
    </>
  );
}
