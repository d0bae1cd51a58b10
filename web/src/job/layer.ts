// What colours the timeline's rows: routines, or a track.
import type { Child } from "../shared/dom";
import type { Span } from "./numbers";
import type { Row, Rows } from "./rows";

/** Where time lies on the screen. */
export class Scale {
  constructor(
    readonly window: Span,
    readonly width: number,
  ) {}

  /** Seconds. */
  get perPixel(): number {
    return (this.window[1] - this.window[0]) / this.width;
  }

  /** Whether the other shows a part of this one's time, at the same width. */
  holds({ window: [from, to], width }: Scale): boolean {
    return width === this.width && from >= this.window[0] && to <= this.window[1];
  }

  x(time: number): number {
    return (time - this.window[0]) / this.perPixel;
  }

  time(x: number): number {
    return this.window[0] + x * this.perPixel;
  }
}

/** Sets the pixels of one row that have a value. They span the scale's window. */
export type RowPainter = (row: Row, pixels: Uint32Array) => void;

export interface Layer {
  load(rows: Rows, scale: Scale): Promise<void>;
  /** `width` is that of a row, in the device's pixels. */
  painter(scale: Scale, width: number): RowPainter;
  /** Draws over the rows. */
  decorate?(context: CanvasRenderingContext2D, rows: Rows, scale: Scale): void;
  /** `y` is the pointer's, from the top of the rows. */
  tip(row: Row, time: number, y: number, scale: Scale): Child;
  legend(): Child;
  /** What the picture leaves out. */
  remarks(rows: Rows): string[];
  threadName?(row: Row): string | undefined;
}
