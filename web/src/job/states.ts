// Colours each thread's row by the routine that it is in, and adds names and message arrows.
import { type Child, h } from "../shared/dom";
import { count, printable, quantity, ranges } from "../shared/format";
import { swatch, tipRow } from "../shared/tooltip";
import { Arrows } from "./arrows";
import type { Layer, RowPainter, Scale } from "./layer";
import { seconds } from "./numbers";
import { faded, inkOn, outsideColour, pixel } from "./palette";
import { OUTSIDE, Picture } from "./picture";
import type { Row, Rows } from "./rows";
import type { Scene } from "./scene";

const CELLS_FINE = 200_000;
const LEGEND_MOST = 12;
const ARROWS_MOST = 400;
const ARROW_ROW_HEIGHT = 4;
const NAMED_ROW_HEIGHT = 14;
const NAMED_WIDTH = 44;
const DIMMED = 0.85;

export class StateLayer implements Layer {
  /** It shows where the picture does not reach, until the next one comes. */
  private readonly outline: Picture;
  private picture: Picture;
  private arrows: Arrows | null = null;

  constructor(private readonly scene: Scene) {
    this.outline = this.picture = new Picture(scene, scene.outline);
  }

  async load(rows: Rows, scale: Scale): Promise<void> {
    const answer = await this.scene.timeline(scale.window, {
      threads: ranges(rows.lines.map(({ row }) => row.thread)),
      // Cells are up to twice as long as the width allows, so a few rows get twice the width.
      width: scale.width * (rows.lines.length * scale.width < CELLS_FINE ? 2 : 1),
      messages: rows.rowHeight < ARROW_ROW_HEIGHT ? 0 : ARROWS_MOST,
    });

    this.picture = new Picture(this.scene, answer);
  }

  painter(scale: Scale, width: number): RowPainter {
    const { picture, outline } = this;
    const [start, end] = scale.window;
    const covers = picture.start <= Math.max(start, outline.start) && picture.end >= Math.min(end, outline.end);
    const paintOutline = outline.painter(scale, width, this.inksOf(outline));
    const paintPicture = picture.painter(scale, width, this.inksOf(picture));

    return (row, pixels) => {
      if (!covers || !picture.threads.has(row.thread)) paintOutline(row, pixels);
      paintPicture(row, pixels);
    };
  }

  decorate(context: CanvasRenderingContext2D, rows: Rows, scale: Scale): void {
    const { picture } = this;

    context.textBaseline = "middle";
    for (const { row, y, height } of rows.rowHeight < NAMED_ROW_HEIGHT ? [] : rows.lines) {
      picture.stretches(row.thread, (from, to, state) => {
        const [left, right] = [Math.max(0, scale.x(from)), Math.min(scale.width, scale.x(to))];

        if (!state || right - left < NAMED_WIDTH) return;
        const name = fitted(context, printable(picture.nameOf(state)), right - left - 8);

        context.fillStyle = inkOn(this.colourOf(picture, state));
        context.fillText(name, left + 4, y + height / 2);
      });
    }
    this.arrows = new Arrows(picture, rows, scale);
    this.arrows.draw(context);
  }

  tip(row: Row, time: number, y: number, scale: Scale): Child {
    const { picture } = this;
    const { step } = picture;
    const message = this.arrows?.near(scale.x(time), y);
    let found: Child = h("p", { class: "muted" }, "The thread is not alive");

    picture.stretches(row.thread, (from, to, state) => {
      if (time < from || time >= to) return;
      found = [
        h("p", {}, swatch(this.colourOf(picture, state)), picture.nameOf(state)),
        tipRow("From", `${seconds(from, step)} s`),
        tipRow("For", `${quantity(to - from, "s", 4)} ± ${quantity(step, "s", 2)}`),
      ];
    });
    return [
      found,
      message && [
        h("h4", {}, `Message from ${message.sender ?? "?"} to ${message.receiver ?? "?"}`),
        tipRow("Size", `${count(message.bytes)} B`),
        tipRow("Tag", message.tag),
        tipRow("Sent", `${seconds(picture.start + message.sent, 1e-9)} s`),
        tipRow("Received after", quantity(message.received - message.sent, "s", 6)),
      ],
    ];
  }

  legend(): Child {
    const { picture, scene } = this;
    const marked = scene.context.url.get("routine");
    const names = [...picture.routines.values()].slice(0, LEGEND_MOST);
    const entry = (name: string, mpi?: boolean) => {
      const onclick = () => scene.change({ routine: name === marked ? null : name });
      const attributes = { onclick, "aria-pressed": String(name === marked), title: `Pick out ${name}` };

      return h("button", attributes, swatch(scene.palette.of(name, mpi)), name);
    };

    return [
      h("span", {}, swatch(outsideColour()), OUTSIDE),
      names.map(({ name, mpi }) => entry(name, mpi)),
      marked !== null && !names.some(({ name }) => name === marked) && entry(marked),
      picture.routines.size > LEGEND_MOST && h("span", {}, `and ${count(picture.routines.size - LEGEND_MOST)} more`),
    ];
  }

  remarks(rows: Rows): string[] {
    const { step, messages } = this.picture;
    const hidden = rows.rowHeight < ARROW_ROW_HEIGHT ? "Show fewer rows to see messages" : "Zoom in to see messages";

    return [`Each cell of ${quantity(step, "s", 2)} shows its longest routine`, ...(messages ? [] : [hidden])];
  }

  threadName(row: Row): string | undefined {
    const thread = this.picture.threads.get(row.thread);

    return (
      thread &&
      (thread.tid === null || thread.name.includes(String(thread.tid)) ? thread.name : `${thread.name} ${thread.tid}`)
    );
  }

  /** By state. */
  private inksOf(picture: Picture): Uint32Array {
    const states = [0, ...picture.routines.keys()];
    const inks = new Uint32Array(states.reduce((most, state) => Math.max(most, state)) + 1);

    for (const state of states) inks[state] = pixel(this.colourOf(picture, state));
    return inks;
  }

  private colourOf(picture: Picture, state: number): string {
    const routine = picture.routines.get(state);
    const marked = this.scene.context.url.get("routine");
    const full = routine ? this.scene.palette.of(routine.name, routine.mpi) : outsideColour();

    return marked === null || marked === routine?.name ? full : faded(full, DIMMED);
  }
}

/** The text, or its start with an ellipsis. */
export function fitted(context: CanvasRenderingContext2D, text: string, room: number): string {
  const { width } = context.measureText(text);

  return width <= room ? text : `${text.slice(0, Math.max(0, Math.floor((text.length * room) / width) - 2))}…`;
}
