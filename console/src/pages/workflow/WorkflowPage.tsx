import type { ComponentType } from "react";
import { useWorkflowLabel } from "../../lib/labels";
import { workflowLink } from "../../lib/links";
import { useRouteFilter } from "../../routes/RouteFilter";
import { NoSuchPage } from "../../ui/NoSuchPage";
import { PageHeader, Tabs } from "../../ui/Page";
import { BuilderToggle, PlanWithBuilder } from "../builder/Builder";
import { ComparePage } from "../compare/ComparePage";
import { PulsePage } from "../pulse/PulsePage";
import { ReportPages } from "../run/FileBrowser";
import { RunsPage } from "../runs/RunsPage";
import { StartRun } from "../runs/StartRun";
import { SettingsPage } from "../settings/SettingsPage";
import { ActivityPage } from "./ActivityPage";
import { ChangelogPage } from "./ChangelogPage";
import { CostsPage } from "./CostsPage";
import { EvaluationPage } from "./EvaluationPage";
import { SchedulesPage } from "./SchedulesPage";

const PAGES: [path: string, name: string, page: ComponentType<{ workflow: string }>][] = [
  ["", "Plan", PlanWithBuilder],
  ["runs", "Runs", RunsPage],
  ["activity", "Activity", ActivityPage],
  ["pulse", "Pulse", PulsePage],
  ["evaluation", "Evaluation", EvaluationPage],
  ["compare", "Compare", ComparePage],
  ["costs", "Costs", CostsPage],
  ["schedules", "Schedules", SchedulesPage],
  ["reports", "Reports", ReportPages],
  ["changelog", "Changelog", ChangelogPage],
  ["settings", "Settings", SettingsPage],
];

export function WorkflowPage({ workflow, page = "" }: { workflow: string; page?: string }) {
  const Page = PAGES.find(([path]) => path === page)?.[2] ?? NoSuchPage;
  return (
    <>
      <PageHeader
        title={useWorkflowLabel(workflow)}
        actions={
          <>
            <BuilderToggle workflow={workflow} />
            <StartRun workflow={workflow} />
          </>
        }
      >
        <Tabs
          label="Workflow"
          tabs={PAGES.map(([path, name]) => [name, workflowLink(workflow, path)])}
          search={useRouteFilter().search}
        />
      </PageHeader>
      <Page workflow={workflow} />
    </>
  );
}
