import "./run.css";
import type { Schemas } from "../../api/client";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { PageBody } from "../../ui/Page";
import { RunFacts, RunScores } from "./RunFacts";

/** What remains of a run after retention has removed its files and logs. */
export function PrunedRun({ run }: { run: Schemas["RunSummary"] }) {
  return (
    <PageBody narrow>
      <Notice>This run has been pruned, so its files and logs are gone. Its status, cost and scores remain.</Notice>
      <div className="run-summary stack framed">
        <ErrorNotice error={run.error} />
        <RunFacts run={run} />
        <RunScores run={run} />
      </div>
    </PageBody>
  );
}
