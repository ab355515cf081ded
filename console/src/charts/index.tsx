import "./charts.css";
import type { ReactNode } from "react";
import { Link } from "wouter";

export interface Point {
  /** The point's label on the horizontal axis. */
  label: string;
  value: number;
  tip: string;
}

interface ChartFrameProps {
  points: Point[];
  top: number;
  format: (value: number) => string;
  children: ReactNode;
}

function ChartFrame({ points, top, format, children }: ChartFrameProps) {
  return (
    <div className="chart">
      <div className="chart-scale" aria-hidden>
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>{format(0)}</span>
      </div>
      <div className="chart-plot">{children}</div>
      <div className="chart-axis" aria-hidden>
        <span>{points[0]?.label}</span>
        {points.length > 1 && <span>{points.at(-1)?.label}</span>}
      </div>
    </div>
  );
}

function Tooltip({ point, position }: { point: Point; position: number }) {
  return (
    <span className="chart-tip" data-side={position > 0.5 ? "left" : "right"}>
      <span className="muted">{point.label}</span> <strong>{point.tip}</strong>
    </span>
  );
}

/** The least round number that is not below `value`. */
function axisMaximum(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

export function BarChart({ label, points, format }: Omit<ChartFrameProps, "top" | "children"> & { label: string }) {
  const top = axisMaximum(Math.max(...points.map(({ value }) => value)));
  const described = points.filter(({ value }) => value).map((point) => `${point.label}: ${point.tip}`);
  return (
    <ChartFrame points={points} top={top} format={format}>
      <div className="bars" role="img" aria-label={[label, ...described].join(". ")}>
        {points.map((point, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a bar is its place on the axis
          <div key={index}>
            <i style={{ height: `${(point.value / top) * 100}%`, minHeight: point.value ? 2 : 0 }} />
            <Tooltip point={point} position={index / points.length} />
          </div>
        ))}
      </div>
    </ChartFrame>
  );
}

/** A line chart of shares from 0 to 1. The points are evenly spaced, and each is a link. */
export function ShareChart({ points }: { points: (Point & { href: string })[] }) {
  const placed = points.map((point, index) => ({
    point,
    x: points.length > 1 ? (index / (points.length - 1)) * 100 : 50,
    y: (1 - point.value) * 100,
  }));
  return (
    <ChartFrame points={points} top={1} format={(share) => `${share * 100}%`}>
      <div className="chart-line">
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <polyline points={placed.map(({ x, y }) => `${x},${y}`).join(" ")} vectorEffect="non-scaling-stroke" />
        </svg>
        {placed.map(({ point, x, y }) => (
          <Link
            key={point.href}
            href={point.href}
            aria-label={`${point.label}: ${point.tip}`}
            style={{ left: `${x}%`, top: `${y}%` }}
          >
            <Tooltip point={point} position={x / 100} />
          </Link>
        ))}
      </div>
    </ChartFrame>
  );
}

/** A small bar for a share from 0 to 1. */
export function Meter({ share }: { share: number }) {
  return (
    <span className="meter" aria-hidden>
      <i style={{ width: `${share * 100}%` }} />
    </span>
  );
}
