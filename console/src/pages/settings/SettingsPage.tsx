import "./settings.css";
import type { ComponentType } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { workflowLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Budget, General, Models, Notifications, Objective } from "./ConfigForms";
import { EvaluationSteps } from "./EvaluationSteps";
import { Secrets } from "./Secrets";
import { Variables } from "./Variables";
import { Webhooks } from "./Webhooks";

export interface SectionProps {
  workflow: string;
  files: Schemas["WorkflowFiles"];
}

const SECTIONS: [key: string, name: string, section: ComponentType<SectionProps>][] = [
  ["objective", "Objective", Objective],
  ["variables", "Variables and groups", Variables],
  ["evaluation", "Evaluation steps", EvaluationSteps],
  ["models", "Models", Models],
  ["budget", "Budget", Budget],
  ["notifications", "Notifications", Notifications],
  ["webhooks", "Webhooks", Webhooks],
  ["secrets", "Secrets", Secrets],
  ["general", "General", General],
];

/** Everything about a workflow that can be edited, apart from its plan and its schedules. */
export function SettingsPage({ workflow }: { workflow: string }) {
  const wanted = useParams()[0].get("section");
  const [current, , Section] = SECTIONS.find(([key]) => key === wanted) ?? ["objective", "", Objective];
  return (
    <PageBody>
      <div className="settings">
        <nav aria-label="Settings">
          {SECTIONS.map(([key, name]) => (
            <Link
              key={key}
              href={workflowLink(workflow, `settings?section=${key}`)}
              aria-current={key === current || undefined}
            >
              {name}
            </Link>
          ))}
        </nav>
        <div className="stack">
          <QueryResult query={useRead("get_workflow", { workflow })}>
            {(files) => <Section workflow={workflow} files={files} />}
          </QueryResult>
        </div>
      </div>
    </PageBody>
  );
}
