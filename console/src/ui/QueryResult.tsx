import "./QueryResult.css";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Empty } from "./Empty";

interface Props<Data> {
  query: { data: Data | undefined; error: Error | null };
  children: (data: Data) => ReactNode;
}

/** Shows a spinner, then the query's data or its error. If only a refresh fails, the earlier data stays. */
export function QueryResult<Data>({ query, children }: Props<Data>) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  return (
    <Empty icon={CircleAlert} title="This cannot be shown">
      <span role="alert">{query.error.message}</span>
    </Empty>
  );
}

export function Loading() {
  return <div className="loading" role="status" aria-busy="true" aria-label="Loading" />;
}
