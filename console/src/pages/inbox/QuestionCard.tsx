import "./inbox.css";
import { Clock } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useStepTitle, useWorkflowLabel } from "../../lib/labels";
import { builderLink, runLink } from "../../lib/links";
import { Badge } from "../../ui/Badge";
import { ExactText } from "../../ui/ExactText";
import { FileCard } from "../../ui/FileCard";
import { FileContent, isMarkdown } from "../../ui/FileContent";
import { Time } from "../../ui/Time";
import { Answer } from "./Answer";

/** A question with its files and its answer form. With `inPlace`, it leaves out the link to where it comes from. */
export function QuestionCard({ question, inPlace }: { question: Schemas["Question"]; inPlace?: boolean }) {
  const { workflow, run_id, step_id, asked_at, deadline } = question;
  const [label, title] = [useWorkflowLabel(workflow), useStepTitle(workflow)(step_id)];
  const [source, href] =
    question.run_kind === "builder" ? ["Builder", builderLink(workflow)] : [title, runLink(run_id)];
  return (
    <article className="decision framed" aria-label={question.question}>
      <div className="stack">
        <div className="row wrap muted small">
          {!inPlace && (
            <Link href={href}>
              {label} · {source}
            </Link>
          )}
          <span className={inPlace ? undefined : "push"}>
            Asked <Time at={asked_at} />
          </span>
          {deadline && (
            <Badge tone="warn" icon={Clock}>
              Times out <Time at={deadline} />
            </Badge>
          )}
        </div>
        <h2>
          <ExactText>{question.question}</ExactText>
        </h2>
        {Object.entries(question.context).map(([name, text]) => (
          <ContextFile key={name} name={name} text={text} />
        ))}
      </div>
      <Answer question={question} link={inPlace ? undefined : ["See what follows", href]} />
    </article>
  );
}

/** A file that is being decided on, exactly as later steps will get it. A Markdown preview is added only on request. */
function ContextFile({ name, text }: { name: string; text: string }) {
  const [preview, setPreview] = useState(false);
  const toggle = isMarkdown(name) && (
    <button type="button" className="small link-button" aria-expanded={preview} onClick={() => setPreview(!preview)}>
      {preview ? "Hide the preview" : "Preview as Markdown"}
    </button>
  );
  return (
    <>
      <FileCard name={name} actions={toggle}>
        <FileContent name={name} text={text} />
      </FileCard>
      {preview && (
        <FileCard name="A preview, which can hide or change parts of the text above">
          <FileContent name={name} text={text} formatted />
        </FileCard>
      )}
    </>
  );
}
