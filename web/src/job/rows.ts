// The timeline's rows, and which of them are in sight. Past one a pixel, a line stands for several.
import { ranges } from "../shared/format";
import { clamp, listed, scaled, type Span, within } from "./numbers";
import type { Process, Scene } from "./scene";

const ROW_HEIGHT_MOST = 30;
const ROW_HEIGHT_LEGIBLE = 18;
const HEIGHT_LEAST = 240;
const SHARE_OF_WINDOW = 0.44;

export interface Row {
  process: Process;
  /** Its number in the trace. */
  thread: number;
  unfolded: boolean;
  flagged: boolean;
}

/** A row that is drawn, in pixels from the top. */
export interface Line {
  row: Row;
  y: number;
  height: number;
}

export function nameOf({ rank, name }: Process): string {
  return rank === null ? name : `Rank ${rank}`;
}

/** A snapshot: make another after each change. */
export class Rows {
  readonly all: Row[] = [];
  readonly height: number;
  /** In rows, from the first. */
  readonly span: Span;
  readonly rowHeight: number;
  /** The rows that one line stands for. */
  readonly stride: number;
  readonly lines: Line[] = [];

  constructor(
    private readonly scene: Scene,
    readonly unfolds: boolean,
  ) {
    const isUnfolded = listed(scene.context.url.get("unfold") ?? "");
    const { flagged } = scene;

    for (const process of scene.chosen) {
      const unfolded = unfolds && (isUnfolded?.(process.thread) ?? false);

      for (let i = 0; i < (unfolded ? process.threads : 1); i++)
        this.all.push({ process, thread: process.thread + i, unfolded, flagged: flagged.has(process.rank) });
    }
    this.height = Math.min(
      this.all.length * ROW_HEIGHT_MOST,
      Math.max(HEIGHT_LEAST, Math.round(innerHeight * SHARE_OF_WINDOW)),
    );
    this.span = within(this.wanted(), [0, this.all.length]);
    this.rowHeight = this.height / (this.span[1] - this.span[0] || 1);
    this.stride = Math.ceil(1 / (this.rowHeight || 1) - 1e-9);
    for (let at = this.span[0] - (this.span[0] % this.stride); at < this.span[1]; at += this.stride) {
      const group = this.all.slice(Math.round(at), Math.round(at) + this.stride);
      const row = group.find((each) => each.flagged) ?? group[0];

      if (row) this.lines.push({ row, y: this.y(at), height: this.stride * this.rowHeight });
    }
  }

  y(place: number): number {
    return (place - this.span[0]) * this.rowHeight;
  }

  lineAt(y: number): Line | undefined {
    return this.lines.find((line) => y >= line.y && y < line.y + line.height);
  }

  show(span: Span): void {
    const [from, to] = within(span, [0, this.all.length]);
    const all = to - from === this.all.length && !this.scene.finding;

    this.scene.change({ row: all ? null : Number(from.toFixed(2)), rows: all ? null : Number((to - from).toFixed(2)) });
  }

  scroll(rows: number): void {
    this.show([this.span[0] + rows, this.span[1] + rows]);
  }

  zoom(factor: number, fraction: number): void {
    this.show(scaled(this.span, factor, fraction, this.height / ROW_HEIGHT_MOST));
  }

  toggle(process: Process): void {
    const open = new Set(this.all.filter((row) => row.unfolded).map((row) => row.process.thread));

    if (!open.delete(process.thread)) open.add(process.thread);
    this.scene.change({ unfold: ranges([...open]) || null });
  }

  /** What the URL says, or else the chosen finding's ranks with their neighbours, or else all. */
  private wanted(): Span {
    const { url } = this.scene.context;
    const [row, count] = [url.number("row"), url.number("rows")];
    const flagged = this.all.flatMap((each, place) => (each.flagged ? [place] : []));
    const [first, last] = [flagged[0], flagged.at(-1)];

    if (row !== null && count !== null)
      return [row, row + clamp(count, this.height / ROW_HEIGHT_MOST, this.all.length)];
    if (first === undefined || last === undefined) return [0, this.all.length];
    const shown = Math.max(last - first + 3, Math.floor(this.height / ROW_HEIGHT_LEGIBLE));
    const start = Math.ceil((first + last - shown) / 2);

    return [start, start + shown];
  }
}
