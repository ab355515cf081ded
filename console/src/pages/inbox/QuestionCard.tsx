import { useEffect } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { useStepTitle, useWorkflowLabel } from "../../lib/labels";
import { builderLink, questionLink, runLink } from "../../lib/links";
import { QuestionView } from "./QuestionView";

export interface CardProps {
  question: Schemas["Question"];
  /** Set once the question has left the list of open ones. */
  closed?: boolean;
  /** Leaves out the link to the run or chat that it comes from. */
  inPlace?: boolean;
}

/** A question from a list, with links to where it comes from and to its own page. */
export function QuestionCard({ question, closed, inPlace }: CardProps) {
  const { id, workflow, run_id, step_id, files } = question;
  const enabled = Boolean(closed) || files.some(({ editable }) => editable);
  const detail = useRead("get_question", { question_id: id }, { enabled, refetchInterval: false });
  // The list says that the question has closed, and only its detail says how.
  useEffect(() => void (closed && detail.refetch()), [closed, detail.refetch]);
  const [label, title] = [useWorkflowLabel(workflow), useStepTitle(workflow)(step_id)];
  const [from, href] = question.run_kind === "builder" ? ["Builder", builderLink(workflow)] : [title, runLink(run_id)];
  const source = (
    <>
      {!inPlace && (
        <Link href={href}>
          {label} · {from}
        </Link>
      )}
      <Link href={questionLink(id)} className="link-button">
        Open this question
      </Link>
    </>
  );
  const link: [string, string] | undefined = inPlace ? undefined : ["See what follows", href];
  return <QuestionView question={detail.data ?? question} source={source} link={link} />;
}
