import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import { useState } from "react";
import { Redirect } from "wouter";
import { read } from "../../api/queries";
import { questionLink } from "../../lib/links";
import { useParams } from "../../lib/params";
import { Empty } from "../../ui/Empty";
import { PageBody, PageHeader } from "../../ui/Page";
import { QueryResult } from "../../ui/QueryResult";
import { PAGE, QuestionList } from "./QuestionList";

export function InboxPage() {
  const [limit, setLimit] = useState(PAGE);
  const query = useQuery({ ...read("list_questions", { limit }), placeholderData: keepPreviousData });
  const linked = useParams()[0].get("question");
  if (linked) return <Redirect to={questionLink(linked)} replace />;
  return (
    <>
      <PageHeader title="Inbox" />
      <PageBody narrow>
        <QueryResult query={query}>
          {({ questions, total }) => (
            <>
              <QuestionList questions={questions} total={total} onLimit={setLimit} />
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
