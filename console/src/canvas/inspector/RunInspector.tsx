import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { useRead } from "../../api/queries";
import { textOf } from "../../forms/Inputs";
import { runLink } from "../../lib/links";
import { ErrorNotice } from "../../ui/Notice";
import { QueryResult } from "../../ui/QueryResult";
import { Status } from "../../ui/Status";
import { Elapsed } from "../../ui/Time";
import { type Details, savedValues, useStepFields } from "../editing/stepFields";
import type { Card } from "../plan";
import type { Progress, Visit } from "../progress";
import { Panel, type PanelProps, RelatedSteps, Script } from "./Panel";

const MAX_VISITS = 25;

export function RunInspector({ run, progress, ...props }: PanelProps & { run: Schemas["Run"]; progress: Progress }) {
  const { plan, stepId } = props;
  const details = useRead("get_step", { run_id: run.run_id, step_id: stepId }, { refetchInterval: false });
  const [card, visits] = [plan.card(stepId), progress.visits.get(stepId) ?? []];
  return (
    <Panel {...props}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it has to take the focus to be scrolled by keyboard */}
      <div className="inspector-body stack" tabIndex={0}>
        {visits.length === 0 && <p className="muted">This run has not been here.</p>}
        {visits.length > MAX_VISITS && (
          <p className="muted">
            The last {MAX_VISITS} of {visits.length} visits. The log has them all.
          </p>
        )}
        {visits.slice(-MAX_VISITS).map((visit) => (
          <VisitSummary key={visit.number} runId={run.run_id} card={card} visit={visit} />
        ))}
        <RelatedSteps {...props} />
        <QueryResult query={details}>{(details) => <Definition card={card} details={details} />}</QueryResult>
      </div>
    </Panel>
  );
}

function VisitSummary({ runId, card, visit }: { runId: string; card: Card; visit: Visit }) {
  const { status, started_at, ended_at, selected_route_id: route, selection_source, error } = visit;
  return (
    <div className="inspector-visit stack">
      <div className="row">
        <Status status={status} />
        <span className="muted small push">{ended_at && <Elapsed from={started_at} to={ended_at} />}</span>
        <Link href={runLink(runId, `logs?visit=${visit.number}`)} className="small">
          Open the log
        </Link>
      </div>
      {route && (
        <p>
          Chose <strong>{card.choices[route]}</strong> <span className="muted">({selection_source})</span>
        </p>
      )}
      <ErrorNotice error={error} />
    </div>
  );
}

/** The step's definition in the run's own revision, which later edits do not change. */
function Definition({ card, details }: { card: Card; details: Details }) {
  const values = savedValues(details);
  const { main = [], more = [], settings = [] } = useStepFields({ type: card.type, values, targets: [] }).data ?? {};
  const fields = [...main, ...more, ...settings].filter(({ key }) => key !== "title" && key !== "routes");
  return (
    <>
      {fields.map((field) => {
        const text = textOf(field, values[field.key]);
        const option =
          field.kind === "select" ? field.options.find(([value]) => value === values[field.key]) : undefined;
        return (
          text && (
            <section key={field.key}>
              <h3>{field.label}</h3>
              {typeof values[field.key] === "object" ? (
                <pre>{text}</pre>
              ) : (
                <p className="inspector-text">{option?.[1] ?? text}</p>
              )}
            </section>
          )
        );
      })}
      <Script code={details.script} />
    </>
  );
}
