// One answer of the timeline, on the view's clock: each thread's runs, as stretches of time or as pixels.
import type { Message, Routine, Thread, Timeline } from "./answers";
import type { RowPainter, Scale } from "./layer";
import { clamp } from "./numbers";
import type { Scene } from "./scene";

export const OUTSIDE = "Outside traced calls";
const LETTERS = 26;
const [DIGIT, UPPER, LOWER] = ["0".charCodeAt(0), "A".charCodeAt(0), "a".charCodeAt(0)];

/** Turns a `runs_text` into pairs of a number of cells and their state. Gives the place after the last. */
function unpack(text: string, pairs: Uint32Array, start: number): number {
  let end = start;

  for (let i = 0, length = 0, state = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);

    if (code < UPPER) {
      length = length * 10 + code - DIGIT;
    } else if (code >= LOWER) {
      state = state * LETTERS + code - LOWER;
    } else {
      pairs[end++] = length || 1;
      pairs[end++] = state * LETTERS + code - UPPER;
      length = state = 0;
    }
  }
  return end;
}

/** Each thread's pairs. They share one array, which is quicker to make than one each. */
function runsOf({ threads, cells }: Timeline): Map<number, Uint32Array> {
  const room = ({ runs, runs_text = "" }: Thread) => runs?.length ?? 2 * Math.min(cells, runs_text.length);
  const pairs = new Uint32Array(threads.reduce((sum, thread) => sum + room(thread), 0));
  let end = 0;

  return new Map(
    threads.map(({ thread, runs = [], runs_text = "" }) => {
      const start = end;

      pairs.set(runs, start);
      end = unpack(runs_text, pairs, start + runs.length);
      return [thread, pairs.subarray(start, end)];
    }),
  );
}

/** Sets the pixels from `first` to before `last`. Cell n starts at edges[n], and state n has inks[n]. */
function paintRuns(
  runs: Uint32Array,
  edges: Int32Array,
  inks: Uint32Array,
  pixels: Uint32Array,
  first: number,
  last: number,
): void {
  for (let i = 0, cell = 0, at = first; i < runs.length && at < last; i += 2) {
    cell += runs[i] ?? 0;
    const ink = inks[runs[i + 1] ?? 0] ?? 0;

    // Most runs are a pixel or two, for which fill() is slow.
    for (const to = Math.min(last, edges[cell] ?? 0); at < to; at++) pixels[at] = ink;
  }
}

export class Picture {
  readonly start: number;
  readonly end: number;
  readonly step: number;
  readonly cells: number;
  readonly threads: Map<number, Thread>;
  readonly routines: Map<number, Routine>;
  readonly messages: Message[] | null;
  private readonly runs: Map<number, Uint32Array>;

  constructor(
    private readonly scene: Scene,
    answer: Timeline,
  ) {
    this.start = scene.clock.ofNanoseconds(answer.start_ns);
    this.step = answer.step;
    this.cells = answer.cells;
    this.end = this.start + answer.cells * answer.step;
    this.threads = new Map(answer.threads.map((thread) => [thread.thread, thread]));
    this.routines = new Map(
      [...answer.routines].sort((a, b) => b.cells - a.cells).map((routine) => [routine.state, routine]),
    );
    this.messages = answer.messages;
    this.runs = runsOf(answer);
  }

  /** Visits each stretch of one state, within the thread's life. */
  stretches(number: number, visit: (from: number, to: number, state: number) => void): void {
    const [thread, runs] = [this.threads.get(number), this.runs.get(number)];

    if (!thread || !runs) return;
    const [born, ended] = this.scene.relative(thread.start, thread.end);

    for (let i = 0, cell = 0; i < runs.length; i += 2) {
      const from = Math.max(born, this.start + cell * this.step);

      cell += runs[i] ?? 0;
      const to = Math.min(ended, this.start + cell * this.step);

      if (from < to) visit(from, to, runs[i + 1] ?? 0);
    }
  }

  /** Paints the same stretches, each with its state's ink, in rows of `width` pixels. */
  painter({ window: [start, end] }: Scale, width: number, inks: Uint32Array): RowPainter {
    const x = (time: number) => clamp(Math.round(((time - start) / (end - start)) * width), 0, width);
    const edges = new Int32Array(this.cells + 1).map((_, cell) => x(this.start + cell * this.step));

    return (row, pixels) => {
      const [thread, runs] = [this.threads.get(row.thread), this.runs.get(row.thread)];

      if (!thread || !runs) return;
      const [born, ended] = this.scene.relative(thread.start, thread.end);

      paintRuns(runs, edges, inks, pixels, x(Math.max(born, this.start)), x(ended));
    };
  }

  nameOf(state: number): string {
    return this.routines.get(state)?.name ?? (state ? `Routine ${state}` : OUTSIDE);
  }
}
