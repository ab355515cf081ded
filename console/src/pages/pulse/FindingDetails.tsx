import "./pulse.css";
import { ShieldAlert, ShieldCheck, ShieldQuestion } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { plural } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { RouteChip } from "../../routes/RouteChip";
import { Diff } from "../../ui/Diff";
import { FileCard } from "../../ui/FileCard";
import { Markdown } from "../../ui/Markdown";
import { Time } from "../../ui/Time";

type Props = { workflow: string; finding: Schemas["PulseFinding"] };

const VERDICTS = {
  proved: { words: "Proved by replaying past runs", tone: "good", icon: ShieldCheck },
  unproved: { words: "Not proved", tone: "warn", icon: ShieldQuestion },
  rejected: { words: "Rejected by replaying past runs", tone: "bad", icon: ShieldAlert },
} as const;

/** A finding's headline, step and routes. Further lines, such as a traceback, are collapsed. */
export function Summary({ workflow, finding: { summary, step_id, routes } }: Props) {
  const titleOf = useStepTitle(workflow);
  const [first, ...rest] = summary.trim().split("\n");
  return (
    <>
      <h2>{first}</h2>
      {(step_id || routes.length > 0) && (
        <div className="row wrap muted">
          {step_id && `In ${titleOf(step_id)}`}
          {routes.map(([stepId, routeId]) => (
            <RouteChip key={`${stepId}=${routeId}`} workflow={workflow} stepId={stepId} routeId={routeId} />
          ))}
        </div>
      )}
      {rest.length > 0 && (
        <details>
          <summary className="muted">{rest.at(-1)}</summary>
          <pre>{rest.join("\n")}</pre>
        </details>
      )}
    </>
  );
}

/** A proposed fix: its explanation, its diff and the result of replaying past runs with it. */
export function Fix({ fix: { account, diff, verdict, proof, held_because } }: { fix: Schemas["ProposedFix"] }) {
  const { words, tone, icon: Icon } = VERDICTS[verdict];
  return (
    <>
      {account && <Markdown>{account}</Markdown>}
      <FileCard name="The change">
        <Diff text={diff} />
      </FileCard>
      <div className="proof" data-tone={tone}>
        <strong className="row toned">
          <Icon />
          {words}
        </strong>
        <ul>
          {[...new Set([...proof, ...held_because])].map((line) => (
            <li key={line}>{line}</li>
          ))}
        </ul>
      </div>
    </>
  );
}

/** The runs in which a finding was seen. */
export function Evidence({ workflow, finding: { evidence } }: Props) {
  if (!evidence.length) return null;
  return (
    <details>
      <summary className="muted">Evidence from {plural(evidence.length, "run")}</summary>
      <ul className="notes">
        {evidence.toReversed().map(({ run_id, route_step_id, route_id, ended_at, note }) => (
          <li key={run_id + note}>
            <div className="row wrap">
              <Link href={runLink(run_id)} className="mono">
                {run_id}
              </Link>
              <RouteChip workflow={workflow} stepId={route_step_id} routeId={route_id} />
              <span className="muted">
                <Time at={new Date(ended_at * 1000).toISOString()} />
              </span>
            </div>
            <p className="muted">{note}</p>
          </li>
        ))}
      </ul>
    </details>
  );
}
