import { useState } from "react";
import type { Schemas } from "../../api/client";
import { Button } from "../../ui/Button";
import { FixCard } from "./FixCard";
import { QuestionCard } from "./QuestionCard";

const PAGE = 20;

type Question = Schemas["Question"];

/** Open questions. One that closes keeps its place and says how it closed, so no other question takes that place. */
export function QuestionList({ questions, inPlace }: { questions: Question[]; inPlace?: boolean }) {
  const [limit, setLimit] = useState(PAGE);
  const [shown, setShown] = useState<Question[]>([]);
  const [open, known] = [new Set(questions.map(({ id }) => id)), new Set(shown.map(({ id }) => id))];
  const waiting = questions.filter(({ id }) => !known.has(id));
  const room = limit - (questions.length - waiting.length);
  if (waiting.length && room > 0) setShown([...shown, ...waiting.slice(0, room)]);
  return (
    <>
      {shown.map((question) => {
        const Card = question.run_kind === "approval" ? FixCard : QuestionCard;
        return <Card key={question.id} question={question} closed={!open.has(question.id)} inPlace={inPlace} />;
      })}
      {waiting.length > 0 && <Button onClick={() => setLimit(limit + PAGE)}>Show more of {questions.length}</Button>}
    </>
  );
}
