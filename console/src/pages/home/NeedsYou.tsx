import { ChevronRight, CircleAlert, type LucideIcon, MessageCircleQuestion, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { runLink, workflowLink } from "../../lib/links";
import { useWorkflowLabel } from "../../lib/names";
import { RouteChip } from "../../routes/RouteChip";
import { Badge, type Tone } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Notice } from "../../ui/Notice";
import { Time } from "../../ui/Time";

const SHOWN_QUESTIONS = 4;

const TROUBLES: Record<Schemas["Trouble"]["kind"], string> = {
  broken: "Does not load",
  failed: "Run failed",
  interrupted: "Run interrupted",
  blocked: "Blocked",
  refused: "Schedule refused",
  paused: "Paused copy",
};

export function NeedsYou({ workflows }: { workflows: Schemas["Glance"][] }) {
  const questions = useRead("list_questions", {}).data?.questions;
  if (!questions) return null;
  const troubles = workflows.flatMap(({ workflow, troubles }) => troubles.map((each) => ({ workflow, ...each })));
  const count = questions.length + troubles.length;
  if (!count) return <Notice tone="good">Nothing needs you.</Notice>;
  return (
    <Card title="Needs you" beside={<Badge tone="warn">{count}</Badge>} flush>
      <ul className="rows needs">
        {questions.slice(0, SHOWN_QUESTIONS).map(({ id, workflow, question, asked_at, run_kind }) => (
          <Need
            key={id}
            href={`/inbox?question=${id}`}
            icon={run_kind === "approval" ? Wrench : MessageCircleQuestion}
            tone="warn"
            what={run_kind === "approval" ? "Proposed fix" : "Question"}
            workflow={workflow}
            at={asked_at}
          >
            <span className="truncate">{question}</span>
          </Need>
        ))}
        {questions.length > SHOWN_QUESTIONS && (
          <li>
            <Link href="/inbox" className="muted">
              {questions.length - SHOWN_QUESTIONS} more in the inbox
            </Link>
          </li>
        )}
        {troubles.map(({ workflow, kind, message, at, run_id, routing_step_id, route_id }) => (
          <Need
            key={[workflow, routing_step_id, route_id, message].join()}
            href={run_id ? runLink(run_id) : workflowLink(workflow, kind === "refused" ? "schedules" : "")}
            icon={CircleAlert}
            tone="bad"
            what={TROUBLES[kind]}
            workflow={workflow}
            at={at}
          >
            {route_id && <RouteChip workflow={workflow} stepId={routing_step_id} routeId={route_id} />}
            <span className="truncate">{message}</span>
          </Need>
        ))}
      </ul>
    </Card>
  );
}

interface NeedProps {
  href: string;
  icon: LucideIcon;
  tone: Tone;
  what: string;
  workflow: string;
  at?: string | null;
  children: ReactNode;
}

function Need({ href, icon: Icon, tone, what, workflow, at, children }: NeedProps) {
  return (
    <li>
      <Link href={href} className="need">
        <strong className="row toned" data-tone={tone}>
          <Icon />
          {what}
        </strong>
        <span className="row">{children}</span>
        <span className="row muted">
          <span className="truncate">{useWorkflowLabel(workflow)}</span>
          {at && (
            <>
              · <Time at={at} />
            </>
          )}
          <ChevronRight />
        </span>
      </Link>
    </li>
  );
}
