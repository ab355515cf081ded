import "./inbox.css";
import { Clock } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import type { Schemas } from "../../api/client";
import { useDiscardDrafts, useDraft } from "../../lib/drafts";
import { Badge } from "../../ui/Badge";
import { ExactText } from "../../ui/ExactText";
import { Notice } from "../../ui/Notice";
import { Loading } from "../../ui/QueryResult";
import { Time } from "../../ui/Time";
import { Answer, draftsOfQuestion } from "./Answer";
import { Outcome } from "./Outcome";
import { FileEditor, ShownFile } from "./ShownFile";

type Question = Schemas["Question"];

interface Props {
  /** One from a list can be shown at once, but its files can be edited only once its detail has been read. */
  question: Question | Schemas["QuestionDetail"];
  /** Where the question comes from, which is shown first. */
  source?: ReactNode;
  /** What to offer once it has been answered, as a label and an address. */
  link?: [string, string];
}

/** One question with its files, and its form or its outcome. It calls `answer_question` and no other operation. */
export function QuestionView({ question, source, link }: Props) {
  const detail = "status" in question ? question : undefined;
  const closed = detail && detail.status !== "open" ? detail : undefined;
  const mayAnswer = !closed && question.may_answer !== false;
  const [drafts, discard] = [draftsOfQuestion(question.id), useDiscardDrafts()];
  const [edits = {}, setEdits] = useDraft<Record<string, string>>(...drafts, "files");
  useEffect(() => closed && discard(...drafts));

  function setEdit(name: string, text: string | undefined) {
    const { [name]: _, ...others } = edits;
    setEdits(text === undefined ? others : { ...others, [name]: text });
  }

  return (
    <article className="decision framed" aria-label={question.question}>
      <div className="stack">
        <About question={question} source={source} open={!closed} />
        <h2>
          <ExactText>{question.question}</ExactText>
        </h2>
        {closed && <Outcome question={closed} />}
        {Object.entries(question.context).map(([name, text]) => {
          const file = question.files.find((each) => each.name === name);
          const [original, approved] = [detail?.editable[name], closed?.answer?.files[name]];
          if (approved !== undefined) return <EditedFile key={name} {...{ name, text, file, approved }} />;
          if (mayAnswer && file?.editable && !detail) return <Loading key={name} />;
          if (!mayAnswer || original === undefined) return <ShownFile key={name} {...{ name, text, file }} />;
          return (
            <FileEditor key={name} {...{ name, original }} edit={edits[name]} onEdit={(to) => setEdit(name, to)} />
          );
        })}
        {!closed && !mayAnswer && <Notice>{whoMayAnswer(question)}</Notice>}
      </div>
      {mayAnswer && <Answer question={question} files={edits} link={link} />}
    </article>
  );
}

function About({ question, source, open }: { question: Question; source: ReactNode; open: boolean }) {
  const { group_name, route_id, item_key, asked_at, deadline } = question;
  return (
    <div className="row wrap muted small">
      {source}
      {Object.entries({ Group: group_name, Route: route_id, Item: item_key }).map(
        ([label, value]) => value && <Badge key={label}>{`${label}: ${value}`}</Badge>,
      )}
      <span className={source ? "push" : undefined}>
        Asked <Time at={asked_at} />
      </span>
      {open && deadline && (
        <Badge tone="warn" icon={Clock}>
          Times out <Time at={deadline} />
        </Badge>
      )}
    </div>
  );
}

function EditedFile({ approved, ...shown }: Parameters<typeof ShownFile>[0] & { approved: string }) {
  return (
    <>
      <ShownFile name={shown.name} text={approved} />
      <details className="stack">
        <summary>Before the edit</summary>
        <ShownFile {...shown} />
      </details>
    </>
  );
}

function whoMayAnswer({ approvers, least_role }: Question): string {
  const who = approvers ? `${approvers.join(" or ")}, or an admin,` : `A user with the role “${least_role}” or higher`;
  return `You cannot answer this question. ${who} can.`;
}
