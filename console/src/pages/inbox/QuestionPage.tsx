import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { runLink } from "../../lib/links";
import { PageBody, PageHeader } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { FixCard } from "./FixCard";
import { QuestionView } from "./QuestionView";

interface Props {
  questionId: string;
  /** For a visitor who may see only this question. The page then links to nothing, and reads nothing else. */
  standalone?: boolean;
}

/** The page of one question. It shows that question and no other, before and after it is answered. */
export function QuestionPage({ questionId, standalone }: Props) {
  const query = useRead("get_question", { question_id: questionId });

  function body(question: Schemas["QuestionDetail"]): ReactNode {
    const { workflow, step_id, run_id, run_kind, status } = question;
    if (run_kind === "approval" && status === "open" && !standalone) return <FixCard question={question} />;
    const run = `${workflow} · ${step_id} · run ${run_id}`;
    const source = standalone ? <span>{run}</span> : <Link href={runLink(run_id)}>{run}</Link>;
    return <QuestionView question={question} source={source} />;
  }

  return (
    <>
      <PageHeader title="Question" actions={!standalone && <Link href="/inbox">All open questions</Link>} />
      <PageBody narrow>
        <QueryResult query={query}>{body}</QueryResult>
      </PageBody>
    </>
  );
}
