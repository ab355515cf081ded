import "./editing.css";
import { Plus, Spline } from "lucide-react";
import { type PointerEvent, useRef, useState } from "react";
import { visibleParts } from "../culling";
import { type Box, type Edge, edgeKey, type Plan, type Point } from "../plan";
import { lineName } from "./links";

/** A press that moves less than this many pixels is a click. */
const DRAG_PIXELS = 6;

interface Props {
  plan: Plan;
  onAdd: (line: Edge) => void;
  onReconnect: (line: Edge, droppedOn?: string) => void;
}

/** On each line, a button that adds a step there, and a handle that can be dragged to another step. */
export function LineControls({ area, ...props }: Props & { area: Box | undefined }) {
  return visibleParts(props.plan, area).edges.map((line) => <Controls key={edgeKey(line)} line={line} {...props} />);
}

function Controls({ plan, line, onAdd, onReconnect }: Props & { line: Edge }) {
  const [[left, top], name] = [anchorOf(line), lineName(plan, line)];
  const { offset, handlers } = useDrag(
    () => onReconnect(line),
    (under) => {
      const siblings = plan.siblingsOf(line.source).map(({ id }) => id);
      const steps = under.map((element) => element.closest<HTMLElement>("[data-step]")?.dataset.step);
      const target = steps.find((id) => id && siblings.includes(id));
      if (target) onReconnect(line, target);
    },
  );
  return (
    <div className="line-controls" style={{ left, top }} data-line={edgeKey(line)} data-dragging={offset && true}>
      <button type="button" aria-label={`Add a step after ${name}`} title="Add a step here" onClick={() => onAdd(line)}>
        <Plus />
      </button>
      {line.choice && (
        // An invisible copy of the choice's badge keeps the buttons on either side of the real one.
        <span className="line-badge">
          <span className="choice-number">{line.choice.number}</span>
          <span className="truncate">{plan.label(line)}</span>
        </span>
      )}
      <button type="button" aria-label={`Reconnect ${name}`} title="Drag to another step, or click" {...handlers}>
        <Spline />
        {offset && (
          <svg className="dragged-line" aria-hidden="true">
            <path d={`M0,0L${offset}`} />
          </svg>
        )}
      </button>
    </div>
  );
}

/** Lines into one step overlap at their ends, so the controls sit where a line is alone: by its label or its start. */
function anchorOf({ choice, failure_label, points }: Edge): Point {
  if (choice) return choice.badge;
  if (failure_label) return [failure_label[0] - 44, failure_label[1]];
  const [x, y] = points[0] as Point;
  return [x, y + 15];
}

/** Follows a drag from a button. `offset` is in the diagram's own pixels, from the button's centre. */
function useDrag(onClick: () => void, onDrop: (under: Element[]) => void) {
  const [offset, setOffset] = useState<Point>();
  const pressedAt = useRef<Point>([0, 0]);
  const wasDragged = useRef(false);
  const handlers = {
    onPointerDown({ currentTarget, pointerId, clientX, clientY }: PointerEvent) {
      currentTarget.setPointerCapture(pointerId);
      pressedAt.current = [clientX, clientY];
      wasDragged.current = false;
    },
    onPointerMove({ currentTarget, pointerId, clientX, clientY }: PointerEvent<HTMLElement>) {
      if (!currentTarget.hasPointerCapture(pointerId)) return;
      wasDragged.current ||= Math.hypot(clientX - pressedAt.current[0], clientY - pressedAt.current[1]) > DRAG_PIXELS;
      const { x, y, width, height } = currentTarget.getBoundingClientRect();
      const scale = width / currentTarget.offsetWidth;
      if (wasDragged.current) setOffset([(clientX - x - width / 2) / scale, (clientY - y - height / 2) / scale]);
    },
    onPointerUp: ({ clientX, clientY }: PointerEvent) =>
      wasDragged.current && onDrop(document.elementsFromPoint(clientX, clientY)),
    onLostPointerCapture: () => setOffset(undefined),
    // The browser ends a drag with a click. A click from the keyboard has a detail of 0.
    onClick: ({ detail }: { detail: number }) => (detail === 0 || !wasDragged.current) && onClick(),
  };
  return { offset, handlers };
}
