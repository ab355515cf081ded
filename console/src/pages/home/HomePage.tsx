import "./home.css";
import { Workflow } from "lucide-react";
import { useRead } from "../../api/queries";
import { Empty } from "../../ui/Empty";
import { PageBody, PageHeader } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Alerts } from "./Alerts";
import { NewWorkflow } from "./NewWorkflow";
import { WorkflowCard } from "./WorkflowCard";

export function HomePage() {
  const overview = useRead("get_overview", {});
  return (
    <>
      <PageHeader title="Home" actions={<NewWorkflow templates={overview.data?.templates ?? []} />} />
      <PageBody>
        <QueryResult query={overview}>
          {({ workflows }) =>
            workflows.length ? (
              <>
                <Alerts workflows={workflows} />
                {workflows.map((summary) => (
                  <WorkflowCard key={summary.workflow} summary={summary} />
                ))}
              </>
            ) : (
              <Empty icon={Workflow} title="No workflows yet">
                Start one with New workflow, or put one under the folder that <code>turnout serve</code> was given.
              </Empty>
            )
          }
        </QueryResult>
      </PageBody>
    </>
  );
}
