import "./StepNode.css";
import { Check, CircleAlert, RotateCw, TriangleAlert } from "lucide-react";
import { memo } from "react";
import { plural } from "../lib/format";
import { STATUSES, Status } from "../ui/Status";
import { boxStyle, displayType, type Edge, edgeKey, type Finding, type Node, type Plan, toneOf } from "./plan";
import { type Progress, statusOf, type Visit } from "./progress";

export interface Handlers {
  onSelect: (stepId: string) => void;
  onTrace: (edgeKey: string) => void;
}

interface Props extends Handlers {
  plan: Plan;
  node: Node;
  /** These three are set only on the node that they concern, so that the others need not render again. */
  selected: string | undefined;
  traced: Edge | undefined;
  progress: Progress | undefined;
}

/** One step on the canvas, with its choices or sub-agents. If it is `inChildRuns`, they hold its visits. */
export function StepNode({ faded, inChildRuns, ...props }: Props & { faded: boolean; inChildRuns: boolean }) {
  const { plan, node, selected, progress } = props;
  const status = statusOf(progress?.visits.get(node.id));
  return (
    <div
      className="node"
      style={boxStyle(node.box)}
      data-step={node.id}
      data-tone={displayType(plan.card(node.id)).tone}
      data-state={status && STATUSES[status].tone}
      data-faded={faded || undefined}
      data-selected={selected ? true : undefined}
      data-container={plan.inside(node.id).length > 0 || undefined}
      data-in-child-runs={inChildRuns || undefined}
      data-unreachable={!node.reachable || undefined}
    >
      <Contents {...props} />
    </div>
  );
}

const Contents = memo(function Contents(props: Props) {
  const { plan, node, selected, progress, onSelect } = props;
  const card = plan.card(node.id);
  const { label, icon: Icon } = displayType(card);
  return (
    <>
      <div className="node-card">
        <button
          type="button"
          className="node-head"
          aria-expanded={selected === node.id}
          onClick={() => onSelect(node.id)}
        >
          <span className="node-kind">
            <Icon />
            {label}
            {card.asks_human && <span className="node-asks">asks human</span>}
            {card.attempts > 1 && (
              <span className="node-attempts" title={`Up to ${card.attempts} attempts`}>
                <RotateCw role="img" aria-label="Attempts" />
                {card.attempts}
              </span>
            )}
            <span className="node-mode">{card.mode}</span>
          </span>
          <span className="node-text" title={card.title}>
            <strong>{card.title}</strong>
            {card.detail ? <span>{card.detail}</span> : card.title !== card.id && <code>{card.id}</code>}
          </span>
        </button>
        {node.rows > 0 && <Rows {...props} />}
      </div>
      {node.handles_failures && <span className="node-handler">On any failure</span>}
      <span className="node-marks">
        <FindingsMark findings={plan.findingsOn(node.id, ...node.sub_agents)} onClick={() => onSelect(node.id)} />
        <VisitsMark visits={progress?.visits.get(node.id)} />
      </span>
    </>
  );
});

function Rows({ plan, node, selected, traced, progress, onSelect, onTrace }: Props) {
  const subAgents = node.sub_agents.map((id) => {
    const status = statusOf(progress?.visits.get(id));
    return (
      <button key={id} type="button" aria-expanded={selected === id} onClick={() => onSelect(id)}>
        <SubAgentIcon plan={plan} id={id} />
        <span className="truncate">{plan.card(id).title}</span>
        {status && <Status status={status} compact />}
      </button>
    );
  });
  const choices = plan.edgesFrom(node.id).flatMap((edge) =>
    edge.choice ? (
      <button
        key={edge.choice.id}
        type="button"
        title={`Trace ${plan.label(edge)}`}
        aria-pressed={traced === edge}
        data-taken={progress?.taken.has(edge) || undefined}
        onClick={() => onTrace(edgeKey(edge))}
      >
        <span className="choice-number">{edge.choice.number}</span>
        <span className="truncate">{plan.label(edge)}</span>
        {plan.card(node.id).default_choice === edge.choice.id && <small>default</small>}
      </button>
    ) : (
      []
    ),
  );
  const rows = [...subAgents, ...choices];
  const shown = rows.length > node.rows ? node.rows - 1 : node.rows;
  return (
    <div className="node-rows">
      {rows.slice(0, shown)}
      {shown < rows.length && (
        <button type="button" className="muted" onClick={() => onSelect(node.id)}>
          {rows.length - shown} more
        </button>
      )}
    </div>
  );
}

function SubAgentIcon({ plan, id }: { plan: Plan; id: string }) {
  const Icon = displayType(plan.card(id)).icon;
  return <Icon aria-label="Sub-agent" role="img" />;
}

function FindingsMark({ findings, onClick }: { findings: Finding[]; onClick: () => void }) {
  if (findings.length === 0) return null;
  const tone = toneOf(findings);
  return (
    <button
      type="button"
      className="node-mark"
      data-tone={tone}
      aria-label={plural(findings.length, "finding")}
      title={findings.map((finding) => finding.message).join("\n")}
      onClick={onClick}
    >
      {tone === "bad" ? <CircleAlert /> : <TriangleAlert />}
      {findings.length}
    </button>
  );
}

function VisitsMark({ visits }: { visits: Visit[] | undefined }) {
  const status = statusOf(visits);
  if (!visits || !status) return null;
  return (
    <span className="node-mark" data-tone={STATUSES[status].tone}>
      {status === "completed" ? (
        <Check role="img" aria-label="Completed" strokeWidth={3.5} />
      ) : (
        <Status status={status} />
      )}
      {visits.length > 1 && <span title={`Visited ${visits.length} times`}>×{visits.length}</span>}
    </span>
  );
}
