import { boundingBox } from "./paths";
import type { Box, Plan } from "./plan";

/** Plans up to this size are rendered whole, so that screen readers and the browser's search find every step. */
const MAX_UNCULLED_STEPS = 120;

/** The steps, lines and lanes that intersect the area. */
export function visibleParts(plan: Plan, area: Box | undefined) {
  const { nodes, edges, lanes, frames } = plan.diagram;
  if (nodes.length <= MAX_UNCULLED_STEPS) return { nodes, edges, lanes, frames, badges: edges };
  const visible = (box: Box | undefined) => Boolean(area && box && intersects(box, area));
  return {
    // The steps on either side of a visible one come too, so that Tab never skips any.
    nodes: nodes.filter((_, index) => [index - 1, index, index + 1].some((near) => visible(nodes[near]?.box))),
    edges: edges.filter((edge) => visible(boundingBox(edge.points))),
    lanes: lanes.filter((lane) => visible(lane.box)),
    frames: frames.filter((frame) => visible(frame.box)),
    badges: edges.filter(({ choice }) => choice && visible([...choice.badge, 0, 0])),
  };
}

function intersects([x, y, width, height]: Box, [left, top, across, down]: Box): boolean {
  return x <= left + across && left <= x + width && y <= top + down && top <= y + height;
}
