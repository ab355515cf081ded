import "./Lines.css";
import { memo } from "react";
import { arrowhead, curvedArrow, roundedPath } from "./paths";
import { type Edge, edgeKey, type Node, type Plan, type Point } from "./plan";
import type { Handlers } from "./StepNode";

interface Props extends Pick<Handlers, "onTrace"> {
  plan: Plan;
  edge: Edge;
  faded: boolean;
}

/** One edge of the plan. It is highlighted when it is traced, or when the run took it. */
export const Line = memo(function Line({ plan, edge, faded, highlighted, onTrace }: Props & { highlighted: boolean }) {
  const [path, end] = [roundedPath(edge.points), edge.points.at(-1) as Point];
  const dashed = edge.loops || edge.failure_label;
  return (
    <g
      className="line"
      data-edge={edgeKey(edge)}
      data-tone={plan.tone(edge)}
      data-faded={faded || undefined}
      data-highlighted={highlighted || undefined}
    >
      {dashed && <path d={path} strokeDasharray="7 7" />}
      <path d={(dashed ? "" : path) + arrowhead(end)} />
      {edge.failure_label && (
        <text className="line-label" x={edge.failure_label[0] + 7} y={edge.failure_label[1] + 4}>
          on failure
        </text>
      )}
      {edge.target === null && (
        <g className="line-end" transform={`translate(${end})`}>
          <rect x={-28} width={56} height={24} rx={12} />
          <text y={17}>End</text>
        </g>
      )}
      {/* biome-ignore lint/a11y/noStaticElementInteractions: the line's badge does the same by keyboard */}
      {edge.choice && <path className="line-hit" d={path} onClick={() => onTrace(edgeKey(edge))} />}
    </g>
  );
});

/** A choice's number and name, on its line. */
export const LineBadge = memo(function LineBadge(props: Props & { pressed: boolean; taken: boolean }) {
  const { plan, edge, faded, pressed, taken, onTrace } = props;
  if (!edge.choice) return null;
  const [left, top] = edge.choice.badge;
  return (
    <button
      type="button"
      className="line-badge"
      style={{ left, top }}
      title={`Trace ${plan.label(edge)}`}
      aria-pressed={pressed}
      data-badge={edgeKey(edge)}
      data-tone={plan.tone(edge)}
      data-faded={faded || undefined}
      data-taken={taken || undefined}
      onClick={() => onTrace(edgeKey(edge))}
    >
      <span className="choice-number">{edge.choice.number}</span>
      <span className="truncate">{plan.label(edge)}</span>
    </button>
  );
});

/** The line from a step that writes files to one that reads them. */
export function FileLine({ from, to, files, faded }: { from: Node; to: Node; files: string[]; faded: boolean }) {
  return (
    <path
      className="file-line"
      d={curvedArrow(from.box, to.box)}
      data-files={`${from.id}/${to.id}`}
      data-faded={faded || undefined}
    >
      <title>{files.join(", ")}</title>
    </path>
  );
}
