import { Inbox } from "lucide-react";
import { Redirect } from "wouter";
import { useRead } from "../../api/queries";
import { questionLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { Empty } from "../../ui/Empty";
import { PageBody, PageHeader } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { QuestionList } from "./QuestionList";

export function InboxPage() {
  const query = useRead("list_questions", {});
  const linked = useParams()[0].get("question");
  if (linked) return <Redirect to={questionLink(linked)} replace />;
  return (
    <>
      <PageHeader title="Inbox" />
      <PageBody narrow>
        <QueryResult query={query}>
          {({ questions }) => (
            <>
              <QuestionList questions={questions} />
              {!questions.length && (
                <Empty icon={Inbox} title="Nothing to decide">
                  When a run asks a question, or Pulse proposes a fix, it waits here with what you need to decide.
                </Empty>
              )}
            </>
          )}
        </QueryResult>
      </PageBody>
    </>
  );
}
