import type { Box, Point } from "./plan";

const RADIUS = 14;

/** An SVG path through the points, with rounded corners. */
export function roundedPath(points: Point[]): string {
  const corners = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${point}`;
    const radius = Math.min(RADIUS, distance(point, before) / 2, distance(point, after) / 2);
    return `L${toward(point, before, radius)}Q${point} ${toward(point, after, radius)}`;
  });
  return corners.join("");
}

/** An arrowhead that points down, since every line enters its target from above. */
export function arrowhead([x, y]: Point): string {
  return `M${x - 6},${y - 9}l6,7l6,-7`;
}

/** A curved arrow from the left side of one step to that of another. */
export function curvedArrow([x, y]: Box, [toX, toY]: Box): string {
  const reach = Math.min(x, toX) - Math.min(70, 24 + Math.abs(toY - y) / 12);
  return `M${x},${y + 56}C${reach},${y + 56} ${reach},${toY + 28} ${toX},${toY + 28}m-6,-5l6,5l-6,5`;
}

export function boundingBox(points: Point[]): Box {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return [left, top, Math.max(...xs) - left, Math.max(...ys) - top];
}

const distance = ([x, y]: Point, [toX, toY]: Point) => Math.hypot(toX - x, toY - y);

const toward = ([x, y]: Point, [toX, toY]: Point, length: number): Point => [
  x + Math.sign(toX - x) * length,
  y + Math.sign(toY - y) * length,
];
