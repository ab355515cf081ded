import { Inbox } from "lucide-react";
import { useState } from "react";
import { useRead } from "../../api/queries";
import { useParams } from "../../lib/params";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Empty";
import { PageBody, PageHeader } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { FixCard } from "./FixCard";
import { QuestionCard } from "./QuestionCard";

const PAGE = 20;

export function InboxPage() {
  const query = useRead("list_questions", {});
  const linked = useParams()[0].get("question");
  const [shown, setShown] = useState(PAGE);
  return (
    <>
      <PageHeader title="Inbox" />
      <PageBody narrow>
        <QueryResult query={query}>
          {({ questions }) => (
            <>
              {!questions.length && (
                <Empty icon={Inbox} title="Nothing to decide">
                  When a run asks a question, or Pulse proposes a fix, it waits here with what you need to decide.
                </Empty>
              )}
              {questions
                .toSorted((a, b) => Number(b.id === linked) - Number(a.id === linked))
                .slice(0, shown)
                .map((question) =>
                  question.run_kind === "approval" ? (
                    <FixCard key={question.id} question={question} />
                  ) : (
                    <QuestionCard key={question.id} question={question} />
                  ),
                )}
              {questions.length > shown && (
                <Button onClick={() => setShown(shown + PAGE)}>Show more of {questions.length}</Button>
              )}
            </>
          )}
        </QueryResult>
      </PageBody>
    </>
  );
}
