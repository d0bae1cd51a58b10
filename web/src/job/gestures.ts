// Moves the timeline by wheel, drag and keyboard.
import type { Scale } from "./layer";
import { clamp, scaled, type Span } from "./numbers";
import type { Rows } from "./rows";
import { type Scene, SPAN_LEAST } from "./scene";

export const GESTURE_HELP = [
  "Wheel, + or -: zoom in time",
  "Drag, or the arrow keys: move",
  "Shift and drag: zoom to a stretch",
  "Shift and wheel, [ or ]: fewer or more rows",
  "Double click, or 0: show all",
].join("\n");

export const SHOW_ALL = { from: null, to: null, row: null, rows: null, finding: null };
export const ZOOM_STEP = 2;
const WHEEL_PER_DOUBLING = 200;
const WHEEL_LINE = 30;
const MOVE_STEP = 0.2;
const DRAG_LEAST = 4;

export interface Stage {
  readonly element: HTMLElement;
  readonly rows: Rows;
  readonly scale: Scale;
  /** The pointer's place, from the top left of the rows. */
  locate(event: MouseEvent): { x: number; y: number };
  /** The cursor's place as a fraction of the width, or the middle. */
  readonly pivot: number;
  /** Shows a stretch that is being selected, in pixels. */
  select(span: Span | null): void;
}

export function zoom(scene: Scene, factor: number, pivot: number): void {
  scene.window = scaled(scene.window, factor, pivot, SPAN_LEAST);
}

function move(scene: Scene, [from, to]: Span, share: number): void {
  scene.window = [from + (to - from) * share, to + (to - from) * share];
}

function wheel(scene: Scene, stage: Stage, event: WheelEvent): void {
  const { x, y } = stage.locate(event);
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE;
  const factor = 2 ** clamp(((event.deltaY || event.deltaX) * unit) / WHEEL_PER_DOUBLING, -2, 2);
  const { rows, scale } = stage;
  const [from, to] = scene.window;
  const [first, last] = scene.whole;

  if (event.shiftKey) {
    rows.zoom(factor, clamp(y / rows.height, 0, 1));
  } else if (x < 0) {
    // The page scrolls where the rows cannot, and below where all of the time is in sight.
    if (y > rows.height || rows.span[1] - rows.span[0] >= rows.all.length) return;
    rows.scroll((event.deltaY * unit) / rows.rowHeight);
  } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    move(scene, scene.window, (event.deltaX * unit) / scale.width);
  } else {
    if (factor > 1 && !event.ctrlKey && to - from >= (last - first) * 0.999) return;
    zoom(scene, factor, x / scale.width);
  }
  event.preventDefault();
}

function drag(scene: Scene, stage: Stage, pressed: PointerEvent): void {
  const { element, rows, scale } = stage;
  const start = stage.locate(pressed);
  const dragging = new AbortController();
  const { signal } = dragging;
  const stretch = (event: PointerEvent): Span => {
    const x = clamp(stage.locate(event).x, 0, scale.width);

    return [Math.min(x, start.x), Math.max(x, start.x)];
  };
  const moved = (event: PointerEvent) => {
    const [dx, dy] = [event.clientX - pressed.clientX, event.clientY - pressed.clientY];

    if (pressed.shiftKey) {
      stage.select(stretch(event));
      return;
    }
    move(scene, scale.window, -dx / scale.width);
    if (start.y < rows.height) rows.scroll(-dy / rows.rowHeight);
  };
  const released = (event: PointerEvent) => {
    const [left, right] = stretch(event);

    if (pressed.shiftKey && right - left >= DRAG_LEAST) scene.window = [scale.time(left), scale.time(right)];
  };
  const ended = () => {
    dragging.abort();
    stage.select(null);
  };

  if (pressed.button !== 0 || start.x < 0 || (pressed.target as Element).closest("button")) return;
  element.setPointerCapture(pressed.pointerId);
  element.addEventListener("pointermove", moved, { signal });
  element.addEventListener("pointerup", released, { signal });
  element.addEventListener("lostpointercapture", ended, { signal });
}

function press(scene: Scene, stage: Stage, event: KeyboardEvent): void {
  const { rows, pivot } = stage;
  const shown = rows.span[1] - rows.span[0];
  const step = Math.ceil(shown * MOVE_STEP);
  const actions: Record<string, () => void> = {
    "+": () => zoom(scene, 1 / ZOOM_STEP, pivot),
    "=": () => zoom(scene, 1 / ZOOM_STEP, pivot),
    "-": () => zoom(scene, ZOOM_STEP, pivot),
    ArrowLeft: () => move(scene, scene.window, -MOVE_STEP),
    ArrowRight: () => move(scene, scene.window, MOVE_STEP),
    ArrowUp: () => rows.scroll(-step),
    ArrowDown: () => rows.scroll(step),
    PageUp: () => rows.scroll(-shown),
    PageDown: () => rows.scroll(shown),
    "[": () => rows.zoom(1 / ZOOM_STEP, 0.5),
    "]": () => rows.zoom(ZOOM_STEP, 0.5),
    "0": () => scene.change(SHOW_ALL, true),
  };
  const action = actions[event.key];
  const target = event.target as Element;
  const scrollsPage = /^(Page|ArrowUp|ArrowDown)/.test(event.key) && !stage.element.contains(target);

  if (!action || scrollsPage || event.ctrlKey || event.metaKey || target.matches("input, select")) return;
  if (event.altKey && event.key.startsWith("Arrow")) return;
  event.preventDefault();
  action();
}

export function listen(scene: Scene, stage: Stage, signal: AbortSignal): void {
  const { element } = stage;

  element.addEventListener("wheel", (event) => wheel(scene, stage, event), { passive: false });
  element.addEventListener("pointerdown", (event) => drag(scene, stage, event));
  element.addEventListener("dblclick", (event) => {
    if (stage.locate(event).x >= 0) scene.change(SHOW_ALL, true);
  });
  document.addEventListener("keydown", (event) => press(scene, stage, event), { signal });
}
