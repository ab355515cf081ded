import "./pulse.css";
import { Hourglass, type LucideIcon, ShieldAlert, ShieldCheck, ShieldOff, ShieldQuestion, Undo2 } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { usePlan } from "../../canvas/findings/LinkedFindings";
import { describeFinding } from "../../canvas/findings/wording";
import { plural } from "../../lib/format";
import { useStepTitle } from "../../lib/labels";
import { runLink } from "../../lib/links";
import { RouteChip } from "../../routes/RouteChip";
import type { Tone } from "../../ui/Badge";
import { Diff } from "../../ui/Diff";
import { FileCard } from "../../ui/FileCard";
import { Markdown } from "../../ui/Markdown";
import { Notice } from "../../ui/Notice";
import { Time } from "../../ui/Time";

type Props = { workflow: string; finding: Schemas["PulseFinding"] };

type ProposedFix = Schemas["ProposedFix"];

const VERDICTS: Record<ProposedFix["verdict"], string> = {
  proved: "Proved by replaying past runs",
  unproved: "Not proved",
  rejected: "Rejected by replaying past runs",
};

/** Where a fix stands now. One that awaits approval is described by its verdict alone. */
const STATES: Record<Exclude<ProposedFix["state"], "awaiting_approval">, [string, Tone, LucideIcon]> = {
  rejected: ["Rejected by replaying past runs, and never applied", "bad", ShieldAlert],
  applied: ["Applied. No run has tried it yet", "busy", Hourglass],
  verified: ["Applied, and a run has shown that it works", "good", ShieldCheck],
  reverted: ["Reverted. It is no longer in the workflow", "neutral", Undo2],
  turned_down: ["Turned down, and never applied", "neutral", ShieldOff],
  not_applied: ["Not in the workflow", "neutral", ShieldOff],
};

function standingOf({ state, verdict }: ProposedFix): [string, Tone, LucideIcon] {
  if (state !== "awaiting_approval") return STATES[state];
  return verdict === "proved" ? [VERDICTS.proved, "good", ShieldCheck] : [VERDICTS[verdict], "warn", ShieldQuestion];
}

/** The check codes that Pulse files under names of its own. */
const CHECK_CODES: Record<string, string> = {
  route_structural_isolation: "shared-interior",
  route_eval_pairing: "unevaluated-route",
};

/** A finding's summary. One that comes from the plan's checks is worded as it is on the canvas. */
function useSummary(workflow: string, { module, check_id, step_id, summary }: Props["finding"]): string {
  const plan = usePlan(workflow, module === "drift");
  const code = CHECK_CODES[check_id] ?? check_id;
  const found = plan?.findings.filter((each) => each.code === code && each.step_id === step_id);
  if (module !== "drift" || !plan || !found?.length) return summary;
  return found.map((each) => describeFinding(each, plan)).join("\n");
}

/** A finding's headline, step and routes. Further lines, such as a traceback, are collapsed. */
export function Summary({ workflow, finding }: Props) {
  const { step_id, routes } = finding;
  const titleOf = useStepTitle(workflow);
  const [first, ...rest] = useSummary(workflow, finding).trim().split("\n");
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

/** A proposed fix: its explanation, its diff, where it stands and the result of replaying past runs with it. */
export function Fix({ fix }: { fix: ProposedFix }) {
  const { account, diff, state, verdict, proof, held_because, outputs_diff, wrong_run_ids } = fix;
  const [words, tone, Icon] = standingOf(fix);
  const isWaiting = state === "awaiting_approval";
  return (
    <>
      {account && <Markdown>{account}</Markdown>}
      <FileCard name="The change">
        <Diff text={diff} />
      </FileCard>
      {outputs_diff && (
        <FileCard name="The outputs before and after">
          <Diff text={outputs_diff} />
        </FileCard>
      )}
      {wrong_run_ids.length > 0 && (
        <Notice tone="warn">
          {plural(wrong_run_ids.length, "run")} completed with a wrong result, which the fix does not put right:
          <div className="row wrap">
            {wrong_run_ids.map((runId) => (
              <Link key={runId} href={runLink(runId)} className="mono">
                {runId}
              </Link>
            ))}
          </div>
        </Notice>
      )}
      <div className="proof" data-tone={tone}>
        <strong className="row toned">
          <Icon />
          {words}
        </strong>
        {!isWaiting && state !== "rejected" && <p className="muted">When it was drafted: {VERDICTS[verdict]}</p>}
        <ul>
          {[...new Set([...proof, ...(isWaiting ? held_because : [])])].map((line) => (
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
        {evidence.toReversed().map(({ run_id, route_step_id, route_id, ended_at, note, child_run_id }) => (
          <li key={run_id + note}>
            <div className="row wrap">
              <Link href={runLink(child_run_id ?? run_id)} className="mono">
                {child_run_id ?? run_id}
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
