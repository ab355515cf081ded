import { useMemo } from "react";
import { visibleParts } from "./culling";
import { FileLine, Line, LineBadge } from "./Lines";
import { type Box, boxStyle, type Edge, edgeKey, type Node, type Plan } from "./plan";
import type { Progress } from "./progress";
import { type Handlers, StepNode } from "./StepNode";
import type { Trace } from "./trace";

interface Props extends Handlers {
  plan: Plan;
  area: Box | undefined;
  trace: Trace | null;
  progress: Progress | undefined;
  selected: string | undefined;
  /** Draws the file dependencies of every step. By default only those of the selected step are drawn. */
  allFiles: boolean;
}

/** The plan's lanes, lines and steps, as far as they lie in `area`. */
export function Diagram({ plan, area, trace, progress, selected, allFiles, onSelect, onTrace }: Props) {
  const { width, height, dependencies } = plan.diagram;
  const { lanes, frames, nodes, edges, badges } = useMemo(() => visibleParts(plan, area), [plan, area]);
  const open = plan.nodeOf(selected);
  const isFaded = (stepId: string) => trace !== null && !trace.hasStep(stepId);
  const hasInnerSteps = (node: Node) => plan.inside(node.id).length > 0;
  const taken = (edge: Edge) => progress?.taken.has(edge) ?? false;
  const highlighted = (edge: Edge) => (progress ? taken(edge) : (trace?.hasEdge(edge) ?? false));
  const shared = (edge: Edge) => ({ plan, edge, onTrace, faded: trace !== null && !trace.hasEdge(edge) });
  // Lines into a join overlap at their ends, so those that the run took are drawn last.
  const lines = progress ? edges.toSorted((one, other) => Number(taken(one)) - Number(taken(other))) : edges;
  const files = dependencies.filter(({ source, target }) => allFiles || source === open?.id || target === open?.id);
  return (
    <>
      {lanes.map(({ switch_id, route_id, box }) => {
        const edge = plan.edgesFrom(switch_id).find((each) => each.choice?.id === route_id) as Edge;
        return (
          <div key={route_id} className="lane" style={boxStyle(box)} data-faded={shared(edge).faded || undefined} />
        );
      })}
      {nodes.filter(hasInnerSteps).map((node) => (
        <div
          key={node.id}
          className="node-backdrop"
          style={boxStyle(node.box)}
          data-faded={isFaded(node.id) || undefined}
        />
      ))}
      {frames.map(({ step_id, label, box }) => (
        <div
          key={`${step_id}/${label}`}
          className="frame"
          style={boxStyle(box)}
          data-faded={isFaded(step_id) || undefined}
        >
          {label}
        </div>
      ))}
      <svg
        className="lines"
        width={width}
        height={height}
        aria-hidden="true"
        data-tone={progress ? "good" : trace ? plan.tone(trace.edge) : "neutral"}
      >
        {files.map(({ source, target, files }) => (
          <FileLine
            key={`${source}/${target}`}
            from={plan.nodeOf(source) as Node}
            to={plan.nodeOf(target) as Node}
            files={files}
            faded={isFaded(source) || isFaded(target)}
          />
        ))}
        {lines.map((edge) => (
          <Line key={edgeKey(edge)} {...shared(edge)} highlighted={highlighted(edge)} />
        ))}
      </svg>
      {nodes.map((node) => (
        <StepNode
          key={node.id}
          plan={plan}
          node={node}
          faded={isFaded(node.id)}
          inChildRuns={plan.containersOf(node.id).some((id) => progress?.visits.has(id))}
          selected={node === open ? selected : undefined}
          traced={trace?.edge.source === node.id ? trace.edge : undefined}
          progress={progress?.visits.has(node.id) ? progress : undefined}
          onSelect={onSelect}
          onTrace={onTrace}
        />
      ))}
      {badges.map(
        (edge) =>
          edge.choice && (
            <LineBadge key={edgeKey(edge)} {...shared(edge)} pressed={trace?.edge === edge} taken={taken(edge)} />
          ),
      )}
    </>
  );
}
