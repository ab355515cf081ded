import { Check, LoaderCircle, StepForward, X } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { sentenceCase } from "../../lib/format";
import { runLink } from "../../lib/links";
import { isActive } from "../../lib/status";
import { ActionButton } from "../../ui/ActionButton";
import { Markdown } from "../../ui/Markdown";
import { Notice } from "../../ui/Notice";
import { QuestionCard } from "../inbox/QuestionCard";

/** The messages and tool calls of a builder chat. */
export function Transcript({ chat }: { chat: Schemas["Chat"] }) {
  const { run_id, status, lines = [], partial, calling, retrying, questions = [] } = chat;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard
    <div className="transcript" role="log" aria-label="Chat" tabIndex={0}>
      <div className="stack">
        {lines.map((line) => (
          <Line key={line.seq} line={line} />
        ))}
        {partial && <Markdown>{partial}</Markdown>}
        {isActive(status) && !partial && (
          <div className="row muted small">
            <LoaderCircle className="spin" />
            {calling ? sentenceCase(calling) : retrying ? `Trying again. ${retrying}` : "Thinking"}
          </div>
        )}
        {questions.map((question) => (
          <QuestionCard key={question.id} question={question} inPlace />
        ))}
        {run_id && (status === "failed" || status === "interrupted") && (
          <ActionButton operation="resume_run" args={{ run_id }} icon={StepForward}>
            Carry on with this reply
          </ActionButton>
        )}
      </div>
    </div>
  );
}

function Line({ line: { role, text, tool, ok } }: { line: Schemas["ChatLine"] }) {
  if (role === "person") return <p className="user-message">{text}</p>;
  if (role === "builder") return <Markdown>{text}</Markdown>;
  if (role === "error") return <Notice tone="bad">{text}</Notice>;
  if (role === "run") {
    return (
      <p className="small">
        <Link href={runLink(text)}>Follow run {text}</Link>
      </p>
    );
  }
  if (role === "stopped") {
    return (
      <>
        {text && <Markdown>{text}</Markdown>}
        <span className="muted small">Stopped</span>
      </>
    );
  }
  const Icon = ok ? Check : X;
  return (
    <details className="tool-call small" data-tone={ok ? "good" : "bad"}>
      <summary className="row muted">
        <Icon className="toned" />
        {role === "tool"
          ? `${sentenceCase(tool ?? "")}${ok ? "" : " was refused"}`
          : ok
            ? "You allowed it"
            : "You did not allow it"}
      </summary>
      <pre className="muted">{text}</pre>
    </details>
  );
}
