// Draws the timeline's ruler and rows, and makes the rows' labels.
import { h, pen } from "../shared/dom";
import { duration } from "../shared/format";
import { colour } from "../shared/theme";
import type { Layer, Scale } from "./layer";
import { clamp, seconds } from "./numbers";
import { type Line, nameOf, type Rows } from "./rows";

const RULER_HEIGHT = 22;
const TICK_DISTANCE = 110;
const LONG_STEPS = [30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 2592000];
const LABEL_HEIGHT = 15;
const FLAG_WIDTH = 3;

/** Each canvas's pixels are kept: megabytes of garbage a frame would keep the browser's collector busy. */
const images = new WeakMap<HTMLCanvasElement, ImageData>();

function blankImage(canvas: HTMLCanvasElement): ImageData {
  const { width, height } = canvas;
  const kept = images.get(canvas);
  const image = kept?.width === width && kept.height === height ? kept : new ImageData(width, height);

  if (image === kept) image.data.fill(0);
  images.set(canvas, image);
  return image;
}

function tickStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));

  if (least > 20) return LONG_STEPS.find((step) => step >= least) ?? least;
  return ([1, 2, 5].find((step) => step * power >= least) ?? 10) * power;
}

export function paintRuler(canvas: HTMLCanvasElement, scale: Scale): void {
  const context = pen(canvas, scale.width, RULER_HEIGHT);
  const step = tickStep(scale.perPixel * TICK_DISTANCE);

  context.fillStyle = colour("muted");
  for (let tick = Math.ceil(scale.window[0] / step); tick * step < scale.window[1]; tick++) {
    const x = Math.round(scale.x(tick * step));
    const text = step >= 30 ? duration(tick * step) : `${seconds(tick * step, step)} s`;

    context.fillRect(x, RULER_HEIGHT - 6, 1, 5);
    if (x + context.measureText(text).width < scale.width) context.fillText(text, x, RULER_HEIGHT - 10);
  }
}

export function paintRows(canvas: HTMLCanvasElement, rows: Rows, scale: Scale, layer: Layer): void {
  const context = pen(canvas, scale.width, rows.height);
  const { width, height } = canvas;

  if (height === 0) return;
  const image = blankImage(canvas);
  const pixels = new Uint32Array(image.data.buffer);
  const paint = layer.painter(scale, width);
  const gap = rows.rowHeight >= 18 ? 3 : rows.rowHeight >= 6 ? 1 : 0;

  for (const { row, y, height: own } of rows.lines) {
    const [top = 0, bottom = 0] = [y, y + own - gap].map((edge) =>
      clamp(Math.round(edge * devicePixelRatio), 0, height),
    );

    if (top < bottom) paint(row, pixels.subarray(top * width, (top + 1) * width));
    for (let line = top + 1; line < bottom; line++) pixels.copyWithin(line * width, top * width, (top + 1) * width);
  }
  context.putImageData(image, 0, 0);
  layer.decorate?.(context, rows, scale);
  context.fillStyle = colour("text");
  for (const { row, y, height: own } of rows.lines) {
    if (row.flagged && own < LABEL_HEIGHT) context.fillRect(0, y, FLAG_WIDTH, own - gap);
  }
}

/** Where rows are too thin for a label each, a finding's come first, and then round numbers. */
function labelled(rows: Rows): Line[] {
  if (rows.rowHeight >= LABEL_HEIGHT) return rows.lines;
  const chosen: Line[] = [];
  const offer = (line: Line | undefined) => {
    if (line && chosen.every(({ y }) => Math.abs(y - line.y) >= LABEL_HEIGHT)) chosen.push(line);
  };
  const every =
    [2, 4, 8]
      .map((n) => n * 2 ** Math.floor(Math.log2(LABEL_HEIGHT / rows.rowHeight)))
      .find((n) => n * rows.rowHeight >= 1.5 * LABEL_HEIGHT) ?? 1;

  rows.lines.filter(({ row }) => row.flagged).forEach(offer);
  for (let place = Math.ceil(rows.span[0] / every) * every; place < rows.span[1]; place += every) {
    const row = rows.all[place];

    offer(row && { row, y: rows.y(place), height: rows.rowHeight });
  }
  return chosen;
}

export function makeLabels(rows: Rows, layer: Layer): HTMLElement[] {
  return labelled(rows).map(({ row, y, height }) => {
    const { process, unfolded } = row;
    const top = height < LABEL_HEIGHT ? clamp(y + (height - LABEL_HEIGHT) / 2, 0, rows.height - LABEL_HEIGHT) : y - 1;
    const style = { top: `${top}px`, height: `${Math.max(height, LABEL_HEIGHT)}px` };
    const attributes = { class: row.flagged ? "label flagged" : "label", style };
    const texts = [h("span", {}, nameOf(process)), h("span", { class: "muted" }, process.node)];

    if (row.thread !== process.thread)
      return h("div", attributes, h("span", { class: "thread" }, layer.threadName?.(row)));
    if (!rows.unfolds || process.threads < 2) return h("div", attributes, texts);
    const title = `${unfolded ? "Hide" : "Show"} its ${process.threads} threads`;
    const onclick = () => rows.toggle(process);

    return h(
      "button",
      { ...attributes, onclick, title, "aria-expanded": String(unfolded), "data-key": row.thread },
      texts,
    );
  });
}
