import type { Schemas } from "../../api/client";
import { dateTime } from "../../lib/format";
import { actorName } from "../../lib/labels";
import { Facts } from "../../ui/Card";
import { ExactText } from "../../ui/ExactText";
import { Notice } from "../../ui/Notice";
import { optionLabel } from "./Answer";

/** What became of a question that is closed: who answered it and how, or why nobody did. */
export function Outcome({ question: { status, answer, options, fields } }: { question: Schemas["QuestionDetail"] }) {
  if (!answer) {
    const why = status === "timed_out" ? "The time to answer ran out." : "Its run ended before anyone answered.";
    return <Notice tone="warn">This question is closed. {why}</Notice>;
  }
  const facts: [string, unknown][] = [
    ["Answer", options.length ? null : answer.label],
    ...fields.map(({ name, label }): [string, unknown] => [label, answer.fields[name]]),
    ["Edited", Object.keys(answer.files).join(", ")],
    ["Note", answer.note],
  ];
  const given = facts.map(([label, value]) => [label, asWords(value)] as const).filter(([, text]) => text);
  return (
    <>
      <Notice tone="good">
        {actorName(answer.answered_by ?? "Someone")}{" "}
        {options.length ? `chose “${optionLabel(answer.label)}”` : "answered"} on {dateTime(answer.answered_at)}.
      </Notice>
      {given.length > 0 && (
        <Facts facts={given.map(([label, text]) => [label, <ExactText key="">{text}</ExactText>])} />
      )}
    </>
  );
}

const asWords = (value: unknown) => (typeof value === "boolean" ? (value ? "Yes" : "No") : String(value ?? ""));
