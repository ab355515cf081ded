import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { cost, dateTime } from "../../lib/format";
import { actorName, useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { endTime } from "../../lib/status";
import { Badge } from "../../ui/Badge";
import { Facts } from "../../ui/Card";
import { Elapsed } from "../../ui/Time";
import { ScoreBadge } from "../workflow/ScoreBadge";

type Props = { run: Schemas["RunSummary"] };

const MAX_VALUE_SHOWN = 300;

const useDetails = ({ run_id }: Props["run"]) => useRead("get_run_details", { run_id }).data;

/** When a run ran, what it cost, its parent, and the runs that it is linked to by forking. */
export function RunFacts({ run }: Props) {
  const total = useRead("get_costs", { workflow: run.workflow, run_id: run.run_id }).data?.total;
  const { started_by, cancelled_by, source_run_id, fork_run_ids = [] } = useDetails(run) ?? {};
  const end = endTime(run);
  return (
    <Facts
      facts={[
        ["Part of", run.parent_run_id && <RunLinks runIds={[run.parent_run_id]} />],
        ["Started", dateTime(run.created_at)],
        ["Started by", started_by && actorName(started_by)],
        ["Ended", end && dateTime(end)],
        ["Cancelled by", cancelled_by && actorName(cancelled_by)],
        ["Took", <Elapsed key="took" from={run.created_at} to={end} />],
        ["Cost", total?.calls ? cost(total) : null],
        ["Group", run.group_name],
        ["Schedule", run.schedule_id],
        ["Forked from", source_run_id && <RunLinks runIds={[source_run_id]} />],
        ["Forks", fork_run_ids.length > 0 && <RunLinks runIds={fork_run_ids} />],
      ]}
    />
  );
}

function RunLinks({ runIds }: { runIds: string[] }) {
  return runIds.map((runId) => (
    <p key={runId}>
      <Link href={runLink(runId)} className="mono">
        {runId}
      </Link>
    </p>
  ));
}

/** The variables that a run started with, and the answers that were given in advance. */
export function RunInputs({ run }: Props) {
  const { variables = {}, given_variables = [], human_inputs = {} } = useDetails(run) ?? {};
  const titleOf = useStepTitle(run.workflow, run.run_id);
  const facts = [
    ...Object.entries(variables).map(([name, text]): [string, ReactNode] => [
      name,
      <Value key={name} text={text} note={given_variables.includes(name) && "Set for this run"} />,
    ]),
    ...Object.entries(human_inputs).map(([stepId, text]): [string, ReactNode] => [
      titleOf(stepId),
      <Value key={stepId} text={text} note="Answered in advance" />,
    ]),
  ];
  if (!facts.length) return null;
  return (
    <section className="run-inputs">
      <h2>Started with</h2>
      <Facts facts={facts} />
    </section>
  );
}

function Value({ text, note }: { text: string; note: string | false }) {
  return (
    <>
      {text.length > MAX_VALUE_SHOWN ? (
        <details>
          <summary className="truncate">{text.slice(0, MAX_VALUE_SHOWN)}</summary>
          <pre>{text}</pre>
        </details>
      ) : (
        <span className="multiline">{text || <span className="muted">Empty</span>} </span>
      )}
      {note && <Badge>{note}</Badge>}
    </>
  );
}

export function RunScores({ run }: Props) {
  const titleOf = useStepTitle(run.workflow, run.pruned ? undefined : run.run_id);
  if (!run.evaluation.length) return null;
  return (
    <section>
      <h2>Evaluation</h2>
      {run.evaluation.map((score) => (
        <div key={score.step_id}>
          <div className="row">
            {titleOf(score.step_id)}
            <span className="push">
              <ScoreBadge score={score} />
            </span>
          </div>
          {score.status !== "skipped" && <p className="muted small multiline">{score.reasoning}</p>}
        </div>
      ))}
    </section>
  );
}
