import "./settings.css";
import type { ComponentType } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import { useDiscardDrafts } from "../../lib/drafts";
import { useParams } from "../../lib/params";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { PageBody } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { Budget, Delivery, General, Models, Notifications, Objective } from "./ConfigForms";
import { EvaluationSteps } from "./EvaluationSteps";
import { Secrets } from "./Secrets";
import {
  draftsOf,
  SECTION_NAMES,
  SECTIONS,
  type Section,
  type SectionProps,
  sectionLink,
  useUnsavedSections,
} from "./sections";
import { Tools } from "./Tools";
import { Variables } from "./Variables";
import { Webhooks } from "./Webhooks";

const CONTENTS: Record<Section, ComponentType<SectionProps>> = {
  objective: Objective,
  variables: Variables,
  evaluation: EvaluationSteps,
  models: Models,
  tools: Tools,
  budget: Budget,
  notifications: Notifications,
  delivery: Delivery,
  webhooks: Webhooks,
  secrets: Secrets,
  general: General,
};

/** Everything about a workflow that can be edited, apart from its plan and its schedules. */
export function SettingsPage({ workflow }: { workflow: string }) {
  const wanted = useParams()[0].get("section");
  const current = SECTIONS.find((section) => section === wanted) ?? "objective";
  const Content = CONTENTS[current];
  const unsaved = useUnsavedSections(workflow);
  const discard = useDiscardDrafts();
  const drafts = draftsOf(workflow, current);
  return (
    <PageBody>
      <div className="settings">
        <nav aria-label="Settings">
          {SECTIONS.map((section) => (
            <Link key={section} href={sectionLink(workflow, section)} aria-current={section === current || undefined}>
              {SECTION_NAMES[section]} {unsaved.includes(section) && <Badge tone="warn">Unsaved</Badge>}
            </Link>
          ))}
        </nav>
        <div className="stack">
          <QueryResult query={useRead("get_workflow", { workflow })}>
            {(files) => <Content workflow={workflow} files={files} drafts={drafts} />}
          </QueryResult>
          {unsaved.includes(current) && (
            <div>
              <Button variant="quiet" onClick={() => discard(...drafts)}>
                Discard all unsaved edits in this section
              </Button>
            </div>
          )}
        </div>
      </div>
    </PageBody>
  );
}
