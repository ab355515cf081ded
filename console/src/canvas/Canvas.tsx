import "./Canvas.css";
import {
  type KeyboardEvent,
  type ReactNode,
  useCallback,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { ErrorNotice } from "../ui/Notice";
import { Camera, type RenderArea, type ViewTargets } from "./camera";
import { Diagram } from "./Diagram";
import { LowDetailDiagram } from "./LowDetailDiagram";
import { boundingBox } from "./paths";
import type { Box, Plan, Point } from "./plan";
import type { Progress } from "./progress";
import { FindingsMenu, FindStep, TraceBar, ViewControls } from "./Toolbar";
import { Trace } from "./trace";

const KEYS: Record<string, (camera: Camera) => void> = {
  ArrowLeft: (camera) => camera.panBy(80, 0),
  ArrowRight: (camera) => camera.panBy(-80, 0),
  ArrowUp: (camera) => camera.panBy(0, 80),
  ArrowDown: (camera) => camera.panBy(0, -80),
  "+": (camera) => camera.zoomBy(1.25),
  "=": (camera) => camera.zoomBy(1.25),
  "-": (camera) => camera.zoomBy(0.8),
  "0": (camera) => camera.fit(),
};

export interface PlanView {
  plan: Plan;
  selected: string | undefined;
  onSelect: (stepId: string | undefined) => void;
}

interface Props extends PlanView {
  progress?: Progress;
  /** Why the workflow no longer loads. It takes the place of the findings, which are those of the last plan that did. */
  loadError?: Error | null;
  /** Further buttons for the toolbar. */
  tools?: ReactNode;
  /** Drawn over the lines that lie in an area. */
  lineControls?: (area: Box | undefined) => ReactNode;
  /** The inspector. */
  children: ReactNode;
}

/** The pannable, zoomable drawing of a plan, with its toolbar and inspector. */
export function Canvas({ plan, progress, selected, onSelect, loadError, tools, lineControls, children }: Props) {
  const { viewport, content, camera, renderArea } = useCamera(plan, progress, selected);
  const { trace, toggle, clear } = useTrace(plan);
  const [allFiles, setAllFiles] = useState(false);

  function onEscape(event: KeyboardEvent) {
    if (event.key !== "Escape" || trace || !selected || inOverlay(event.target)) return;
    const head = `[data-step="${CSS.escape(plan.nodeOf(selected)?.id ?? "")}"] button`;
    content.current?.querySelector<HTMLElement>(head)?.focus({ preventScroll: true });
    onSelect(undefined);
  }

  function onKey(event: KeyboardEvent) {
    const move = KEYS[event.key];
    if (!move || !camera.current || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(camera.current);
  }

  function onBackground(event: MouseEvent) {
    if ((event.target as Element).closest(".node, .line, .line-badge, .line-controls")) return;
    if (renderArea === "low-detail") camera.current?.zoomInAt(event);
    else if (trace) clear();
    else onSelect(undefined);
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears Escape from the controls inside it
    <div className="canvas" onKeyDown={onEscape}>
      <div className="canvas-stage">
        <div className="canvas-toolbar">
          <FindStep plan={plan} onSelect={onSelect} />
          {!progress && !loadError && <FindingsMenu plan={plan} onSelect={onSelect} />}
          {tools}
          <TraceBar plan={plan} trace={trace} onClear={clear} />
          <ErrorNotice error={loadError} />
        </div>
        <section
          ref={viewport}
          className="canvas-viewport"
          aria-label="Plan canvas"
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it takes the focus to be panned by keyboard
          tabIndex={0}
          onKeyDown={onKey}
          onClick={(event) => onBackground(event.nativeEvent)}
          onFocus={({ target }) => target.matches("button:focus-visible") && camera.current?.revealElement(target)}
        >
          <div ref={content} className="canvas-content" data-run={progress && true}>
            {renderArea === "low-detail" ? (
              <LowDetailDiagram {...{ plan, trace, progress }} />
            ) : (
              <Diagram
                {...{ plan, trace, progress, selected, allFiles, onSelect }}
                area={renderArea}
                onTrace={toggle}
              />
            )}
            {renderArea !== "low-detail" && !trace && lineControls?.(renderArea)}
          </div>
        </section>
        <ViewControls camera={camera} allFiles={allFiles} onAllFiles={setAllFiles} />
      </div>
      {children}
    </div>
  );
}

function useCamera(plan: Plan, progress: Progress | undefined, selected: string | undefined) {
  const [viewport, content] = [useRef<HTMLElement>(null), useRef<HTMLDivElement>(null)];
  const camera = useRef<Camera>(null);
  const [renderArea, setRenderArea] = useState<RenderArea>();
  const targets = useMemo(() => viewTargets(plan, progress), [plan, progress]);
  const open = plan.nodeOf(selected)?.box;
  useLayoutEffect(() => {
    camera.current = new Camera(viewport.current as HTMLElement, content.current as HTMLElement, setRenderArea);
    return () => camera.current?.close();
  }, [viewport, content]);
  useLayoutEffect(() => camera.current?.show(targets), [targets]);
  useLayoutEffect(() => camera.current?.pin(open), [open]);
  return { viewport, content, camera, renderArea };
}

function viewTargets(plan: Plan, progress: Progress | undefined): ViewTargets {
  const { width, height, nodes } = plan.diagram;
  const boxes = nodes.filter(({ id }) => progress?.visits.has(id)).map(({ box }) => box);
  const corners = boxes.flatMap(([x, y, across, down]): Point[] => [
    [x - 60, y - 40],
    [x + across + 60, y + down + 120],
  ]);
  return {
    whole: [0, 0, width, height],
    visited: boxes.length > 0 ? boundingBox(corners) : undefined,
    focus: (plan.nodeOf(progress?.latest) ?? nodes[0])?.box,
  };
}

/** The traced choice. It is local state, so tracing sends no request and does not change the URL. */
function useTrace(plan: Plan) {
  const [key, setKey] = useState<string | null>(null);
  const trace = useMemo(() => Trace.of(plan, key), [plan, key]);
  const toggle = useCallback((chosen: string) => setKey((key) => (key === chosen ? null : chosen)), []);
  useEffect(() => {
    const onKey = (event: globalThis.KeyboardEvent) =>
      event.key === "Escape" && !inOverlay(event.target) && setKey(null);
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return { trace, toggle, clear: () => setKey(null) };
}

/** Inside a dialog, Escape closes the dialog and must not reach the canvas. */
const inOverlay = (target: EventTarget | null) => target instanceof Element && target.closest("dialog") !== null;
