import "./run.css";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { RunCanvas } from "../../canvas";
import { sentenceCase } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { endTime } from "../../lib/status";
import { RouteChip } from "../../routes/RouteChip";
import { Badge } from "../../ui/Badge";
import { Notice } from "../../ui/Notice";
import { PageFill, Split } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Elapsed } from "../../ui/Time";
import { QuestionList } from "../inbox/QuestionList";
import { ChildSummary } from "./ChildRuns";
import { RunFacts, RunInputs, RunScores } from "./RunFacts";

const SHOWN_VISITS = 60;
/** A batch can have thousands of open questions, which are too many to read every few seconds. */
export const MAX_QUESTIONS = 100;

type Props = { run: Schemas["Run"] };

export function RunOverview({ run }: Props) {
  return (
    <Split>
      <PageFill>
        <RunCanvas run={run} />
      </PageFill>
      <aside className="run-summary stack" aria-label="Summary">
        <Failure run={run} />
        {run.status === "interrupted" && (
          <Notice tone="warn">The process that ran it has stopped. Resuming repeats nothing that was finished.</Notice>
        )}
        <ChildSummary run={run} />
        <QuestionList questions={run.questions} inPlace />
        {run.questions.length >= MAX_QUESTIONS && (
          <p className="muted">
            These are its first questions. The <Link href="/inbox">inbox</Link> has them all.
          </p>
        )}
        <RunFacts run={run} />
        <Visits run={run} />
        <RunInputs run={run} />
        <RunScores run={run} />
        <Delivery run={run} />
      </aside>
    </Split>
  );
}

function Failure({ run: { run_id, status, error, error_gist, steps } }: Props) {
  if (!error) return null;
  const visit = steps.findLast((each) => each.status === "failed");
  return (
    <Notice tone={status === "failed" ? "bad" : "neutral"}>
      <p>{visit ? error_gist : error.message}</p>
      {visit && (
        <p>
          <Link href={runLink(run_id, `logs?visit=${visit.number}`)}>See it in the logs</Link>
        </p>
      )}
    </Notice>
  );
}

function Visits({ run }: Props) {
  const { workflow, run_id: runId, steps } = run;
  const titleOf = useStepTitle(workflow, runId);
  return (
    <section>
      <h2>Steps</h2>
      {steps.length > SHOWN_VISITS && (
        <Link href={runLink(runId, "logs")} className="muted">
          {steps.length - SHOWN_VISITS} earlier visits are in the logs
        </Link>
      )}
      <ol className="visits">
        {steps.slice(-SHOWN_VISITS).map((visit) => (
          <li key={visit.number} data-child={Boolean(visit.parent_step_id)}>
            <Link href={runLink(runId, `logs?visit=${visit.number}`)} className="row">
              <Status status={visit.status} compact />
              <span className="truncate">{titleOf(visit.step_id)}</span>
              <RouteChip workflow={workflow} runId={runId} stepId={visit.step_id} routeId={visit.selected_route_id} />
              <span className="push muted small">
                {visit.reused ? "reused" : <Elapsed from={visit.started_at} to={visit.ended_at ?? endTime(run)} />}
              </span>
            </Link>
          </li>
        ))}
      </ol>
    </section>
  );
}

function Delivery({ run }: Props) {
  const all = useRead("get_finalization", { run_id: run.run_id }).data?.stages ?? [];
  const stages = all.filter(({ status }) => status !== "skipped");
  if (!stages.length) return null;
  return (
    <section>
      <h2>Delivery</h2>
      {stages.map(({ occasion, name, status, reason }) => (
        <div key={`${occasion}/${name}`}>
          <div className="row">
            {sentenceCase(name)}
            <span className="push">
              <Badge tone={status === "completed" ? "good" : status === "running" ? "busy" : "bad"}>
                {sentenceCase(status)}
              </Badge>
            </span>
          </div>
          <p className="muted small">{reason}</p>
        </div>
      ))}
    </section>
  );
}
