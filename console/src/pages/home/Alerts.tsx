import { ChevronRight, CircleAlert, type LucideIcon, MessageCircleQuestion, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { plural } from "../../lib/format";
import { useWorkflowLabel } from "../../lib/labels";
import { questionLink, runLink, workflowLink } from "../../lib/links";
import { RouteChip } from "../../routes/RouteChip";
import { Confirm } from "../../ui/ActionDialog";
import { Badge, type Tone } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Notice } from "../../ui/Notice";
import { Time } from "../../ui/Time";
import { DismissFailure } from "../runs/DismissFailure";

const SHOWN_QUESTIONS = 4;

const LABELS: Record<Schemas["Alert"]["kind"], string> = {
  broken: "Does not load",
  failed: "Run failed",
  interrupted: "Run interrupted",
  blocked: "Blocked",
  refused: "Schedule refused",
  paused: "Paused copy",
};

/** Everything that needs a person, across all workflows. */
export function Alerts({ workflows }: { workflows: Schemas["WorkflowSummary"][] }) {
  const open = useRead("list_questions", { limit: SHOWN_QUESTIONS }).data;
  if (!open) return null;
  const count = workflows.reduce(
    (sum, { troubles, unlisted_failures = 0 }) => sum + troubles.length + unlisted_failures,
    open.total,
  );
  if (!count) return <Notice tone="good">Nothing needs you.</Notice>;
  return (
    <Card title="Needs you" beside={<Badge tone="warn">{count}</Badge>} flush>
      <ul className="rows alerts">
        <Questions {...open} />
        {workflows.map((summary) => (
          <WorkflowAlerts key={summary.workflow} summary={summary} />
        ))}
      </ul>
    </Card>
  );
}

function Questions({ questions, total }: Schemas["QuestionList"]) {
  return (
    <>
      {questions.map(({ id, workflow, question, asked_at, run_kind }) => (
        <AlertRow
          key={id}
          href={questionLink(id)}
          icon={run_kind === "approval" ? Wrench : MessageCircleQuestion}
          tone="warn"
          label={run_kind === "approval" ? "Proposed fix" : "Question"}
          workflow={workflow}
          at={asked_at}
        >
          <span className="truncate">{question}</span>
        </AlertRow>
      ))}
      {total > SHOWN_QUESTIONS && (
        <li>
          <Link href="/inbox" className="muted">
            {total - SHOWN_QUESTIONS} more in the inbox
          </Link>
        </li>
      )}
    </>
  );
}

function WorkflowAlerts({ summary }: { summary: Schemas["WorkflowSummary"] }) {
  const { workflow, label, troubles, unlisted_failures = 0 } = summary;
  return (
    <>
      {troubles.map(({ kind, message, at, run_id, routing_step_id, route_id, group_name }) => (
        <AlertRow
          key={[kind, run_id, routing_step_id, route_id, message].join()}
          href={run_id ? runLink(run_id) : workflowLink(workflow, kind === "refused" ? "schedules" : "")}
          icon={CircleAlert}
          tone="bad"
          label={LABELS[kind]}
          workflow={workflow}
          at={at}
          action={
            kind === "paused" ? (
              <AdoptCopy workflow={workflow} reason={message} />
            ) : (
              kind === "failed" && run_id && <DismissFailure runId={run_id} compact />
            )
          }
        >
          {route_id && <RouteChip workflow={workflow} stepId={routing_step_id} routeId={route_id} />}
          {group_name && <Badge title="Group">{group_name}</Badge>}
          <span className="truncate">{message}</span>
        </AlertRow>
      ))}
      {unlisted_failures > 0 && (
        <li>
          <Link href={workflowLink(workflow, "activity")} className="muted">
            {plural(unlisted_failures, "earlier failure")} of {label}
          </Link>
        </li>
      )}
    </>
  );
}

function AdoptCopy({ workflow, reason }: { workflow: string; reason: string }) {
  return (
    <Confirm
      label="Adopt"
      title="Adopt this copy?"
      submitLabel="Adopt it"
      operation="adopt_workflow"
      args={{ workflow }}
    >
      <p>{reason}</p>
      <p>Once it is adopted, its schedules and webhooks run, with the same secrets as the original's.</p>
    </Confirm>
  );
}

interface RowProps {
  href: string;
  icon: LucideIcon;
  tone: Tone;
  label: string;
  workflow: string;
  at?: string | null;
  action?: ReactNode;
  children: ReactNode;
}

function AlertRow({ href, icon: Icon, tone, label, workflow, at, action, children }: RowProps) {
  return (
    <li className="alert">
      <Link href={href}>
        <strong className="row toned" data-tone={tone}>
          <Icon />
          {label}
        </strong>
        <span className="row">{children}</span>
        <span className="row muted">
          <span className="truncate">{useWorkflowLabel(workflow)}</span>
          {at && (
            <>
              · <Time at={at} />
            </>
          )}
        </span>
      </Link>
      <span>{action || <ChevronRight className="muted" />}</span>
    </li>
  );
}
