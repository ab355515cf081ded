import { pointer, select } from "d3-selection";
import { type ZoomTransform, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Box, Point } from "./plan";

const PADDING = 16;
/** The toolbar covers this many pixels at the top. */
const TOOLBAR_HEIGHT = 28;
/** The smallest scale at which titles can be read. The view never goes below it by itself. */
const LEGIBLE_SCALE = 0.55;
/** The user can always zoom out this far. Opening a step from further out moves in. */
const MIN_FIT_SCALE = 0.28;
const READING_SCALE = 0.75;
/** Below this scale, steps show larger titles and no details. */
const TITLES_ONLY_SCALE = 0.7;
/** Below this scale, the plan is drawn as plain boxes and lines. */
const LOW_DETAIL_SCALE = 0.18;
const MAX_SCALE = 2;
/** The rendered area extends between one and two tiles beyond each edge of the viewport. */
const TILE_PIXELS = 256;

const startsPan = ({ button, target }: MouseEvent) => !button && !(target as Element).closest(".line-controls");

export interface ViewTargets {
  whole: Box;
  visited?: Box;
  /** The box to centre on if neither of the others fits. */
  focus?: Box;
}

/** The part of the diagram to render in full, or "low-detail" when it is zoomed out too far. */
export type RenderArea = Box | "low-detail";

/** Pans and zooms the content inside its viewport. It writes to the DOM itself, so that most moves render nothing. */
export class Camera {
  /** Until the user pans or zooms, the camera refits the plan whenever the viewport, plan or run changes. */
  private movedByUser = false;
  private fitted = false;
  private targets: ViewTargets = { whole: [0, 0, 1, 1] };
  private pinned: Box | undefined;
  private renderArea = "";
  private readonly resizes = new ResizeObserver(() => this.update());
  private readonly behaviour = zoom<HTMLElement, unknown>()
    .clickDistance(4)
    .filter((event) => (event.type === "wheel" ? event.ctrlKey || event.metaKey : startsPan(event)))
    // A pinch sends many small wheel events, and a mouse sends a few large ones.
    .wheelDelta((event) => -Math.max(-25, Math.min(25, event.deltaY)) / 80)
    .on("zoom", ({ transform, sourceEvent }) => {
      this.movedByUser ||= Boolean(sourceEvent);
      this.draw(transform);
    });

  constructor(
    private readonly viewport: HTMLElement,
    private readonly content: HTMLElement,
    private readonly onRenderArea: (renderArea: RenderArea) => void,
  ) {
    select(viewport)
      .call(this.behaviour)
      .on("dblclick.zoom", null)
      .on("wheel.pan", (event: WheelEvent) => this.scroll(event), { passive: false });
    this.resizes.observe(viewport);
  }

  close() {
    this.resizes.disconnect();
    select(this.viewport).on(".zoom .pan", null);
  }

  show(targets: ViewTargets) {
    this.targets = targets;
    this.update();
  }

  fit() {
    this.fitted = this.scaleFor(this.targets.whole) >= LEGIBLE_SCALE;
    this.movedByUser = !this.fitted || this.targets.visited !== undefined;
    this.fitBox(this.targets.whole, 1);
  }

  zoomBy(factor: number) {
    this.movedByUser = true;
    this.behaviour.scaleBy(select(this.viewport), factor);
  }

  /** Moves in on the point under the pointer. */
  zoomInAt(event: MouseEvent) {
    this.movedByUser = true;
    const [[x, y], [, , width, height]] = [
      zoomTransform(this.viewport).invert(pointer(event, this.viewport)),
      this.targets.whole,
    ];
    this.place(
      READING_SCALE,
      [Math.max(0, Math.min(x, width)), Math.max(0, Math.min(y, height))],
      this.viewport.clientHeight / 2,
    );
  }

  panBy(x: number, y: number) {
    const { k } = zoomTransform(this.viewport);
    this.movedByUser = true;
    this.behaviour.translateBy(select(this.viewport), x / k, y / k);
  }

  /** Brings a box into view, and suspends automatic fitting until it is called with undefined. */
  pin(box: Box | undefined) {
    this.pinned = box;
    if (!box) return this.update();
    this.reveal(box);
    // In a plan that does not fit, unpinning must not jump back to the first step.
    this.movedByUser ||= !this.fitted;
  }

  revealElement(element: Element) {
    const [inner, outer] = [element.getBoundingClientRect(), this.viewport.getBoundingClientRect()];
    const { k, ...view } = zoomTransform(this.viewport);
    const [x, y] = [inner.x - outer.x - view.x, inner.y - outer.y - view.y];
    this.movedByUser = this.reveal([x / k, y / k, inner.width / k, inner.height / k]) || this.movedByUser;
  }

  private scaleFor([, , width, height]: Box): number {
    const { clientWidth, clientHeight } = this.viewport;
    const scale = Math.min((clientWidth - 2 * PADDING) / width, (clientHeight - 2 * PADDING - TOOLBAR_HEIGHT) / height);
    return Math.max(0.001, scale);
  }

  private update() {
    this.behaviour.scaleExtent([Math.min(this.scaleFor(this.targets.whole), MIN_FIT_SCALE), MAX_SCALE]);
    if (this.movedByUser || this.pinned) this.draw(zoomTransform(this.viewport));
    else this.autoFit();
  }

  /** Fits the plan, or the part that a run has visited. If that would be too small to read, it shows the focus. */
  private autoFit() {
    const { whole, visited, focus } = this.targets;
    const closer = visited !== undefined && this.scaleFor(whole) < LEGIBLE_SCALE;
    const box = closer ? visited : whole;
    this.fitted = this.scaleFor(box) >= LEGIBLE_SCALE;
    if (this.fitted || !focus) this.fitBox(box, closer ? LEGIBLE_SCALE : 1);
    else this.centre(focus, this.scaleFor(box) >= MIN_FIT_SCALE ? LEGIBLE_SCALE : READING_SCALE);
  }

  private fitBox(box: Box, largest: number) {
    const [x, y, width, height] = box;
    const scale = Math.min(this.scaleFor(box), largest);
    this.place(scale, [x + width / 2, y + height / 2], (this.viewport.clientHeight + TOOLBAR_HEIGHT) / 2);
  }

  /** Pans to a nearby box, or jumps to one that is far away or too small to read. Returns true if the view moved. */
  private reveal(box: Box): boolean {
    const [view, [x, y, width, height]] = [zoomTransform(this.viewport), box];
    const [[left, top], [right, bottom]] = [view.apply([x, y]), view.apply([x + width, y + height])];
    const { clientWidth, clientHeight } = this.viewport;
    const across = Math.max(2 * PADDING - left, Math.min(0, clientWidth - 2 * PADDING - right));
    const down = Math.max(
      TOOLBAR_HEIGHT + PADDING - top,
      Math.min(0, clientHeight - TOOLBAR_HEIGHT - PADDING - bottom),
    );
    if (view.k < MIN_FIT_SCALE) this.centre(box, READING_SCALE);
    else if (Math.abs(across) > clientWidth / 2 || Math.abs(down) > clientHeight / 2) this.centre(box, view.k);
    else this.behaviour.translateBy(select(this.viewport), across / view.k, down / view.k);
    return zoomTransform(this.viewport).toString() !== view.toString();
  }

  /** Puts a box a third of the way down, unless that would leave the view empty above or below the plan. */
  private centre([x, y, width]: Box, scale: number) {
    const { clientHeight } = this.viewport;
    const withTopInView = TOOLBAR_HEIGHT + PADDING + y * scale;
    const withEndInView = clientHeight - PADDING - (this.targets.whole[3] - y) * scale;
    this.place(scale, [x + width / 2, y], Math.min(withTopInView, Math.max(clientHeight / 3, withEndInView)));
  }

  /** Centres a point of the diagram horizontally, `height` pixels below the top of the viewport. */
  private place(scale: number, [x, y]: Point, height: number) {
    const view = zoomIdentity.translate(this.viewport.clientWidth / 2 - x * scale, height - y * scale).scale(scale);
    this.behaviour.transform(select(this.viewport), view);
  }

  private scroll(event: WheelEvent) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return;
    if (event.shiftKey) this.panBy(-event.deltaX || -event.deltaY, 0);
    else this.panBy(-event.deltaX, -event.deltaY);
  }

  private draw({ x, y, k }: ZoomTransform) {
    this.content.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
    this.content.toggleAttribute("data-zoomed-out", k < TITLES_ONLY_SCALE);
    // Every element inherits this property, so it is only updated in low detail, where there are few.
    if (k < LOW_DETAIL_SCALE) this.content.style.setProperty("--pixel", `${1 / k}px`);
    const renderArea = k < LOW_DETAIL_SCALE ? "low-detail" : this.areaAround(x, y, k);
    if (String(renderArea) !== this.renderArea) this.onRenderArea(renderArea);
    this.renderArea = String(renderArea);
  }

  private areaAround(x: number, y: number, k: number): Box {
    const tile = 2 ** Math.round(Math.log2(TILE_PIXELS / k));
    const start = (shift: number) => (Math.floor(-shift / k / tile) - 1) * tile;
    const length = (pixels: number) => (Math.ceil(pixels / k / tile) + 3) * tile;
    return [start(x), start(y), length(this.viewport.clientWidth), length(this.viewport.clientHeight)];
  }
}
