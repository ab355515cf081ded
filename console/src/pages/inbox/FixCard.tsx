import { Wrench } from "lucide-react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import { useWorkflowLabel } from "../../lib/labels";
import { workflowLink } from "../../lib/links";
import { Badge } from "../../ui/Badge";
import { QueryResult } from "../../ui/QueryResult";
import { Time } from "../../ui/Time";
import { Evidence, Fix, Summary } from "../pulse/FindingDetails";
import { Answer } from "./Answer";
import { type CardProps, QuestionCard } from "./QuestionCard";

/** The question about a fix, shown with the finding that it is for. */
export function FixCard({ question, closed }: CardProps) {
  const { workflow } = question;
  const query = useRead("get_pulse_state", { workflow, passes: 0 });
  const label = useWorkflowLabel(workflow);
  // The question itself has the diff and the proof, so it can be answered even if the workflow does not load.
  const plain = <QuestionCard question={question} closed={closed} />;
  if (query.error || closed || question.may_answer === false) return plain;
  return (
    <QueryResult query={query}>
      {({ findings }) => {
        const finding = findings.find(({ fix }) => fix?.question_id === question.id);
        if (!finding?.fix) return plain;
        const pulse = workflowLink(workflow, "pulse");
        return (
          <article className="decision framed" aria-label={question.question}>
            <div className="stack">
              <div className="row wrap muted small">
                <Badge tone="busy" icon={Wrench}>
                  Proposed fix
                </Badge>
                <Link href={pulse}>{label} · Pulse</Link>
                <span className="push">
                  Asked <Time at={question.asked_at} />
                </span>
              </div>
              <Summary workflow={workflow} finding={finding} />
              <Fix fix={finding.fix} />
              <Evidence workflow={workflow} finding={finding} />
            </div>
            <Answer question={question} link={["Open Pulse", pulse]} />
          </article>
        );
      }}
    </QueryResult>
  );
}
