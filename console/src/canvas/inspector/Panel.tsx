import "./Panel.css";
import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { displayType, type Plan } from "../plan";

export interface PanelProps {
  plan: Plan;
  stepId: string;
  onSelect: (stepId: string | undefined) => void;
}

/** The inspector's frame: a step's type, title and actions above its contents. */
export function Panel({
  plan,
  stepId,
  onSelect,
  actions,
  children,
}: PanelProps & { actions?: ReactNode; children: ReactNode }) {
  const card = plan.card(stepId);
  const { label, tone, icon } = displayType(card);
  const panel = useRef<HTMLElement>(null);
  // Move the focus here, or a keyboard user would have to tab through the rest of the plan to reach it.
  useEffect(() => panel.current?.focus({ preventScroll: true }), []);
  return (
    <aside ref={panel} className="inspector" aria-label="Inspector" data-tone={tone} tabIndex={-1}>
      <header>
        <div className="row">
          <Badge tone={tone} icon={icon}>
            {label}
          </Badge>
          <span className="muted small">{card.mode}</span>
          <div className="inspector-actions push">
            {actions}
            <Button variant="quiet" icon={X} aria-label="Close the inspector" onClick={() => onSelect(undefined)} />
          </div>
        </div>
        <h2>{card.title}</h2>
        <code className="muted">{card.id}</code>
      </header>
      {children}
    </aside>
  );
}

/** Links to a step's sub-agents and inner steps, and back to the step that calls or contains it. */
export function RelatedSteps({ plan, stepId, onSelect }: PanelProps) {
  const node = plan.nodeOf(stepId);
  if (!node) return null;
  const groups: Record<string, string[]> =
    node.id === stepId
      ? {
          Calls: node.sub_agents,
          Steps: plan.inside(stepId).map(({ id }) => id),
          Inside: node.parent ? [node.parent] : [],
        }
      : { "Called by": [node.id] };
  return Object.entries(groups).map(
    ([heading, ids]) =>
      ids.length > 0 && (
        <section key={heading}>
          <h3>{heading}</h3>
          <div className="row wrap">
            {ids.map((id) => (
              <Button key={id} icon={displayType(plan.card(id)).icon} onClick={() => onSelect(id)}>
                {plan.card(id).title}
              </Button>
            ))}
          </div>
        </section>
      ),
  );
}

/** A step's script, collapsed. */
export function Script({ code }: { code: string | null }) {
  if (code === null) return null;
  return (
    <details>
      <summary>main.py</summary>
      <pre>{code}</pre>
    </details>
  );
}
