import "./FileCard.css";
import { FileText } from "lucide-react";
import type { ReactNode } from "react";

interface Props {
  name: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

/** A file's contents or a diff, in a box with its name on top. */
export function FileCard({ name, actions, children }: Props) {
  return (
    <figure className="file-card">
      <figcaption className="row muted">
        <FileText />
        <span className="truncate mono">{name}</span>
        {actions && <span className="push">{actions}</span>}
      </figcaption>
      {children}
    </figure>
  );
}
