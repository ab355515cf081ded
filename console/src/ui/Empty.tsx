import "./Empty.css";
import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

/** An empty state, which says why there is nothing to show and what would change that. */
export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      <div className="muted">{children}</div>
    </div>
  );
}
