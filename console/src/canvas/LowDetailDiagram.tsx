import { displayType, type Edge, type Node, type Plan } from "./plan";
import type { Progress } from "./progress";
import type { Trace } from "./trace";

interface Props {
  plan: Plan;
  trace: Trace | null;
  progress: Progress | undefined;
}

/** The whole plan as a few SVG paths, for when it is zoomed out too far to read. */
export function LowDetailDiagram({ plan, trace, progress }: Props) {
  const { width, height, nodes, edges } = plan.diagram;
  const boxes = Map.groupBy(nodes, ({ id }) => trace?.hasStep(id) ?? progress?.visits.has(id) ?? true);
  const lines = Map.groupBy(edges, (edge) => trace?.hasEdge(edge) ?? progress?.taken.has(edge) ?? true);
  return (
    <svg className="lines low-detail" width={width} height={height} role="img" aria-label="An outline of the plan">
      {[false, true].map((highlighted) => (
        <g key={String(highlighted)} data-faded={!highlighted || undefined}>
          <path d={lines.get(highlighted)?.map(polyline).join("")} />
          {[...Map.groupBy(boxes.get(highlighted) ?? [], ({ id }) => displayType(plan.card(id)).tone)].map(
            ([tone, nodes]) => (
              <path key={tone} data-tone={tone} d={nodes.map(rectangle).join("")} />
            ),
          )}
        </g>
      ))}
    </svg>
  );
}

const polyline = ({ points }: Edge) => `M${points.join("L")}`;
const rectangle = ({ box: [x, y, width, height] }: Node) => `M${x},${y}h${width}v${height}h${-width}z`;
