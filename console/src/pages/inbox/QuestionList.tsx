import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { Button } from "../../ui/Button";
import { FixCard } from "./FixCard";
import { QuestionCard } from "./QuestionCard";

export const PAGE = 20;

type Question = Schemas["Question"];

interface Props {
  questions: Question[];
  /** How many are open, if `questions` are only the oldest of them. */
  total?: number;
  /** Called with how many questions the list now wants. */
  onLimit?: (limit: number) => void;
  inPlace?: boolean;
}

/** Open questions. One that closes keeps its place and says how it closed, so no other question takes that place. */
export function QuestionList({ questions, total = questions.length, onLimit, inPlace }: Props) {
  const [limit, setLimit] = useState(PAGE);
  const [shown, setShown] = useState<Question[]>([]);
  const [open, known] = [new Set(questions.map(({ id }) => id)), new Set(shown.map(({ id }) => id))];
  const waiting = questions.filter(({ id }) => !known.has(id));
  const room = limit - (questions.length - waiting.length);
  if (waiting.length && room > 0) setShown([...shown, ...waiting.slice(0, room)]);
  const showMore = () => {
    setLimit(limit + PAGE);
    onLimit?.(limit + PAGE);
  };
  return (
    <>
      {shown.map((question) => {
        const Card = question.run_kind === "approval" ? FixCard : QuestionCard;
        const closed = !open.has(question.id);
        return (
          <Place key={question.id} frozen={closed}>
            <Card question={question} closed={closed} inPlace={inPlace} />
          </Place>
        );
      })}
      {total > questions.length - waiting.length && <Button onClick={showMore}>Show more of {total}</Button>}
    </>
  );
}

/** A card's place in the list. Once `frozen` it never shrinks, so the next card cannot move up under the pointer. */
function Place({ frozen, children }: { frozen: boolean; children: ReactNode }) {
  const ref = useRef<HTMLDivElement>(null);
  const height = useRef<number>(undefined);
  useLayoutEffect(() => {
    const element = ref.current;
    if (frozen || !element) return;
    const observer = new ResizeObserver(() => {
      // The card may show the outcome a moment before the list hears of it.
      if (element.querySelector(".answer")) height.current = element.offsetHeight;
      element.style.minHeight = element.querySelector(".answer") ? "" : `${height.current ?? 0}px`;
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [frozen]);
  return (
    <div ref={ref} className="question-place" style={frozen ? { minHeight: height.current } : undefined}>
      {children}
    </div>
  );
}
