import { ChevronRight } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRunEvents } from "../../api/events";
import { useRead } from "../../api/queries";
import { useWorkflowLabel, useWorkflows } from "../../lib/labels";
import { runLink, workflowLink, workflowName } from "../../lib/links";
import { isActive } from "../../lib/status";
import { RouteChip } from "../../routes/RouteChip";
import { useRouteFilter } from "../../routes/RouteFilter";
import { Badge } from "../../ui/Badge";
import { NoSuchPage } from "../../ui/NoSuchPage";
import { PageBody, PageHeader, Tabs } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { DismissFailure } from "../runs/DismissFailure";
import { CostsPage } from "../workflow/CostsPage";
import { ChildRuns, visitsWithChildren } from "./ChildRuns";
import { RunFiles } from "./FileBrowser";
import { Logs } from "./Logs";
import { PrunedRun } from "./PrunedRun";
import { RunActions } from "./RunActions";
import { MAX_QUESTIONS, RunOverview } from "./RunOverview";

type Tab = [path: string, name: string, content: ReactNode];

export function RunPage({ runId, page = "" }: { runId: string; page?: string }) {
  // Polling catches what the event stream cannot tell, such as the death of the run's process.
  const query = useRead("get_run", { run_id: runId, child_questions: MAX_QUESTIONS }, { refetchInterval: 3000 });
  const pruned = query.error?.code === "run-pruned";
  const details = useRead("get_run_details", { run_id: runId }, { enabled: pruned });
  const [run, summary] = [useWithWorkflowName(query.data), useWithWorkflowName(details.data)];
  useRunEvents(runId, isActive(run?.status));
  if (summary?.pruned) {
    const actions = summary.needs_attention && <DismissFailure runId={runId} />;
    const tabs: Tab[] = [
      ["", "Overview", <PrunedRun key="overview" run={summary} />],
      ["costs", "Costs", <CostsPage key="costs" workflow={summary.workflow} runId={runId} />],
    ];
    return <RunTabs run={summary} page={page === "costs" ? page : ""} tabs={tabs} actions={actions} />;
  }
  if (run) {
    const items: Tab = ["items", "Items", <ChildRuns key="items" run={run} />];
    const tabs: Tab[] = [
      ["", "Overview", <RunOverview key="overview" run={run} />],
      ...(visitsWithChildren(run).length ? [items] : []),
      ["logs", "Logs", <Logs key="logs" run={run} />],
      ["files", "Files", <RunFiles key="files" runId={runId} />],
      ["costs", "Costs", <CostsPage key="costs" workflow={run.workflow} runId={runId} />],
    ];
    return <RunTabs run={run} page={page} tabs={tabs} actions={<RunActions run={run} />} />;
  }
  return (
    <>
      <PageHeader title={runId} />
      <PageBody>
        <QueryResult query={{ data: undefined, error: pruned ? details.error : query.error }}>{() => null}</QueryResult>
      </PageBody>
    </>
  );
}

/** Two workflows can have one id, and then only the run's folder says which is its own. */
function useWithWorkflowName<Run extends Schemas["RunSummary"]>(run: Run | undefined): Run | undefined {
  const workflow = workflowName(run?.folder.replace(/\/runs\/[^/]+$/, "") ?? "", useWorkflows());
  return useMemo(() => run && { ...run, workflow }, [run, workflow]);
}

interface TabsProps {
  run: Schemas["RunSummary"];
  page: string;
  tabs: Tab[];
  actions: ReactNode;
}

function RunTabs({ run, page, tabs, actions }: TabsProps) {
  const { workflow, run_id: runId, pruned } = run;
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
            <RouteChip
              workflow={workflow}
              runId={pruned ? undefined : runId}
              stepId={run.route_step_id}
              routeId={run.route_id}
            />
            {run.item_key && <Badge>{run.item_key}</Badge>}
            {pruned && <Badge>Pruned</Badge>}
          </>
        }
        actions={actions}
      >
        <Tabs
          label="Run"
          tabs={tabs.map(([path, name]) => [name, runLink(runId, path)])}
          search={useRouteFilter().search}
        />
      </PageHeader>
      {tabs.find(([path]) => path === page)?.[2] ?? <NoSuchPage />}
    </>
  );
}
