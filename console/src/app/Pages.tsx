import { Route, Switch } from "wouter";
import { workflowInUrl } from "../lib/links";
import { HomePage } from "../pages/home/HomePage";
import { InboxPage } from "../pages/inbox/InboxPage";
import { QuestionPage } from "../pages/inbox/QuestionPage";
import { RunPage } from "../pages/run/RunPage";
import { RunsPage } from "../pages/runs/RunsPage";
import { UsersPage } from "../pages/users/UsersPage";
import { WorkflowPage } from "../pages/workflow/WorkflowPage";
import { NoSuchPage } from "../ui/NoSuchPage";
import { PageHeader } from "../ui/Page";

export function Pages() {
  return (
    <Switch>
      <Route path="/" component={HomePage} />
      <Route path="/inbox" component={InboxPage} />
      <Route path="/questions/:id">{({ id }) => <QuestionPage key={id} questionId={id} />}</Route>
      <Route path="/runs">
        <PageHeader title="Runs" />
        <RunsPage />
      </Route>
      <Route path="/runs/:runId/:page?">{({ runId, page }) => <RunPage key={runId} runId={runId} page={page} />}</Route>
      <Route path="/workflows/:workflow/:page?">
        {({ workflow, page }) => <WorkflowPage key={workflow} workflow={workflowInUrl()} page={page} />}
      </Route>
      <Route path="/users" component={UsersPage} />
      <Route component={NoSuchPage} />
    </Switch>
  );
}
