import "./Toolbar.css";
import { CircleAlert, CircleCheck, FileSymlink, Maximize, Minus, Plus, Search, TriangleAlert } from "lucide-react";
import { type FocusEvent, type KeyboardEvent, type RefObject, useId, useState } from "react";
import { plural } from "../lib/format";
import { Button } from "../ui/Button";
import type { Camera } from "./camera";
import { FindingText } from "./findings/FindingText";
import { displayType, type Plan, toneOf } from "./plan";
import type { Trace } from "./trace";

const MAX_MATCHES = 8;

interface Props {
  plan: Plan;
  onSelect: (stepId: string) => void;
}

export function FindStep({ plan, onSelect }: Props) {
  const [text, setText] = useState("");
  const query = text.trim().toLowerCase();
  const matches = query ? plan.steps.filter(({ id, title }) => `${id} ${title}`.toLowerCase().includes(query)) : [];
  function choose(stepId: string | undefined) {
    if (!stepId) return;
    setText("");
    onSelect(stepId);
  }
  return (
    <search className="find-step">
      <Search />
      <input
        type="search"
        aria-label="Find a step"
        placeholder="Find a step"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={({ key }) => key === "Enter" && choose((matches.find(({ id }) => id === query) ?? matches[0])?.id)}
      />
      {query && (
        <div className="canvas-menu">
          {matches.length === 0 && <p className="muted">No step has that in its id or title.</p>}
          {matches.slice(0, MAX_MATCHES).map((card) => (
            <button key={card.id} type="button" className="row" onClick={() => choose(card.id)}>
              <span className="truncate">{card.title}</span>
              <span className="muted small push">{displayType(card).label}</span>
            </button>
          ))}
        </div>
      )}
    </search>
  );
}

/** Lists all of the plan's check findings, including those that belong to no drawn step. */
export function FindingsMenu({ plan, onSelect }: Props) {
  const [open, setOpen] = useState(false);
  const menuId = useId();
  const { findings } = plan;
  if (findings.length === 0) {
    return (
      <span className="canvas-chip muted" data-tone="good">
        <CircleCheck className="toned" />
        Checks pass
      </span>
    );
  }
  function onBlur({ currentTarget, relatedTarget }: FocusEvent) {
    if (!currentTarget.contains(relatedTarget)) setOpen(false);
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Escape" || !open) return;
    event.stopPropagation();
    event.currentTarget.querySelector("button")?.focus();
    setOpen(false);
  }
  const errors = findings.filter((finding) => finding.severity === "error").length;
  const counts = [
    errors && plural(errors, "error"),
    findings.length > errors && plural(findings.length - errors, "warning"),
  ];
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears the controls inside it
    <div
      className="findings-menu"
      onBlur={onBlur}
      onKeyDown={onKeyDown}
      onMouseDown={(event) => open && event.preventDefault()}
    >
      <button
        type="button"
        className="canvas-chip toned"
        data-tone={toneOf(findings)}
        aria-expanded={open}
        aria-controls={menuId}
        onClick={() => setOpen(!open)}
      >
        {errors ? <CircleAlert /> : <TriangleAlert />}
        {counts.filter(Boolean).join(", ")}
      </button>
      <div id={menuId} className="canvas-menu" hidden={!open}>
        {open &&
          findings.map((finding) => (
            <button
              key={finding.message}
              type="button"
              onClick={() => {
                setOpen(false);
                if (plan.has(finding.step_id)) onSelect(finding.step_id);
              }}
            >
              <FindingText plan={plan} finding={finding} />
            </button>
          ))}
      </div>
    </div>
  );
}

/** Says which choice is being traced, with a button to stop. */
export function TraceBar({ plan, trace, onClear }: { plan: Plan; trace: Trace | null; onClear: () => void }) {
  return (
    <div className="trace-bar" role="status">
      {trace && (
        <span className="canvas-chip" data-tone={plan.tone(trace.edge)}>
          <span className="truncate">
            Tracing <strong className="toned">{plan.label(trace.edge)}</strong>
            <span className="muted"> · {plural(trace.after.size, "step")}</span>
          </span>
          <button type="button" onClick={onClear}>
            Show all
          </button>
        </span>
      )}
    </div>
  );
}

interface ViewProps {
  camera: RefObject<Camera | null>;
  allFiles: boolean;
  onAllFiles: (shown: boolean) => void;
}

export function ViewControls({ camera, allFiles, onAllFiles }: ViewProps) {
  return (
    <div className="view-controls">
      <Button variant="quiet" icon={Minus} aria-label="Zoom out" onClick={() => camera.current?.zoomBy(1 / 1.4)} />
      <Button variant="quiet" icon={Plus} aria-label="Zoom in" onClick={() => camera.current?.zoomBy(1.4)} />
      <Button variant="quiet" icon={Maximize} aria-label="Fit to view" onClick={() => camera.current?.fit()} />
      <Button
        variant="quiet"
        icon={FileSymlink}
        title="Show which step reads whose files"
        aria-pressed={allFiles}
        onClick={() => onAllFiles(!allFiles)}
      >
        Files
      </Button>
    </div>
  );
}
