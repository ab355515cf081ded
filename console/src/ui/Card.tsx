import "./Card.css";
import type { ReactNode } from "react";

interface Props {
  title: ReactNode;
  beside?: ReactNode;
  actions?: ReactNode;
  /** Removes the padding, for a table or a list that has its own. */
  flush?: boolean;
  children?: ReactNode;
}

/** A titled box. `beside` follows the title, and `actions` are aligned right. */
export function Card({ title, beside, actions, flush, children }: Props) {
  return (
    <section className="card">
      <header className="row wrap">
        <h2>{title}</h2>
        {beside}
        {actions && <div className="row wrap push">{actions}</div>}
      </header>
      {children && <div className={flush ? "card-flush" : "card-body stack"}>{children}</div>}
    </section>
  );
}

/** A row of `Stat` figures. */
export function Stats({ children }: { children: ReactNode }) {
  return <dl className="stats">{children}</dl>;
}

export function Stat({ label, note, children }: { label: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div>
      <dt className="muted">{label}</dt>
      <dd className="stat-value">{children}</dd>
      {note && <dd className="muted small">{note}</dd>}
    </div>
  );
}

/** Pairs of a label and a value. A pair with no value is left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {facts.map(
        ([label, value]) =>
          value && (
            <div key={label}>
              <dt className="muted">{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
