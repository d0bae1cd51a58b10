// Series over time, with uPlot: each value is level over the time that it covers, and a gap is left open.
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { pointAt, type Points } from "./api";
import { type Child, h, onResize, update } from "./dom";
import { dateTime, quantity, scaledUnit, timeOfDay } from "./format";
import { category, colour, onTheme } from "./theme";
import { hideTip, showTip, swatch, tipRow } from "./tooltip";

export const AXIS_WIDTH = 72;
export const RIGHT_MARGIN = 12;
const TIP_ROWS = 12;
const DRAG_LEAST = 4;
const TIME_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
  3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 2592000, 31536000];

export interface Line extends Points {
  label: string;
}

export interface ChartOptions {
  unit: string;
  height: number;
  signal: AbortSignal;
  /** The room left and right of the plot, to line it up with something else. */
  left?: number;
  right?: number;
  /** Leaves out the time axis, where another chart or a ruler has it. */
  bare?: boolean;
  /** Charts with the same one share a cursor. */
  group?: string;
  /** A stretch was dragged over. Without this, the pointer's buttons are left to the caller. */
  onZoom?: (from: number, to: number) => void;
  onClick?: (time: number) => void;
  /** Leaves the cursor and the tooltip to the caller. */
  passive?: boolean;
}

/** The least round number of this unit that is not below `value`. */
export function roundUp(value: number, unit: string): number {
  if (!(value > 0)) return 1;
  const [factor] = scaledUnit(value, unit);
  const power = 10 ** Math.floor(Math.log10(value / factor));

  return ([1, 2, 3, 4, 5, 6, 8].find((step) => step * power * factor >= value) ?? 10) * power * factor;
}

/** uPlot.join() leaves undefined where only another series has a point. */
const levels: uPlot.Series.PathBuilder = (plot, index) => {
  const [stroke, area] = [new Path2D(), new Path2D()];
  const { left, width } = plot.bbox;
  const floor = plot.valToPos(0, "y", true);
  let before: number | null = null;
  let joined = false;

  (plot.data[0] as number[]).forEach((time, i) => {
    const value = plot.data[index]?.[i];
    // Canvases drop paths that reach very far outside.
    const x = Math.round(Math.max(left - width, Math.min(left + 2 * width, plot.valToPos(time, "x", true))));

    if (value === undefined) return;
    if (value !== null && before !== null) {
      const y = Math.round(plot.valToPos(value, "y", true));

      stroke[joined ? "lineTo" : "moveTo"](before, y);
      stroke.lineTo(x, y);
      area.rect(before, y, x - before, floor - y);
    }
    joined = value !== null && before !== null;
    before = x;
  });
  return { stroke, fill: area };
};

function timeLabels(_plot: uPlot, times: number[], _axis: number, _space: number, step: number): string[] {
  return times.map((time) => {
    if (step >= 86400) return dateTime(time).slice(5, 10);
    if (step >= 10800) return dateTime(time).slice(5, 16);
    return step >= 60 ? timeOfDay(time).slice(0, 5) : timeOfDay(time, Math.max(0, Math.ceil(-Math.log10(step))));
  });
}

export class Chart {
  readonly element = h("div", { class: "chart" });
  /** For the caller to place. */
  readonly legend = h("span", { class: "legend" });
  private plot: uPlot | null = null;
  protected lines: readonly Line[] = [];
  private window: [number, number] = [0, 1];
  /** Nothing is drawn before the first set(). */
  private given = false;
  private marked: number | null = null;
  private pointer: MouseEvent | null = null;

  constructor(protected readonly options: ChartOptions) {
    this.element.style.height = `${options.height}px`;
    onResize(this.element, options.signal, () => {
      if (this.plot?.width !== this.element.clientWidth) this.draw(true);
    });
    onTheme(options.signal, () => this.draw(true));
    options.signal.addEventListener("abort", () => this.plot?.destroy());
  }

  /** Line n has the colour category(n). `marked` is a moment to point out. */
  set(lines: readonly Line[], from: number, to: number, marked: number | null = null): void {
    const afresh = lines.length !== this.lines.length;

    this.given = true;
    this.lines = lines;
    this.window = [from, to];
    this.marked = marked;
    this.draw(afresh);
  }

  /** The tooltip's rows for a moment: the highest values, each with its colour. */
  rowsAt(time: number): HTMLElement[] {
    const values = this.lines.map((line, i) => ({ line, i, value: line.v[pointAt(line, time)] ?? null }));

    if (values.length > TIP_ROWS) values.sort((a, b) => (b.value ?? -1) - (a.value ?? -1));
    return values
      .slice(0, TIP_ROWS)
      .map(({ line, i, value }) =>
        tipRow([swatch(category(i)), line.label], value === null ? "no sample" : quantity(value, this.options.unit, 6)),
      );
  }

  protected key(): Child {
    return this.lines.slice(0, TIP_ROWS).map(({ label }, i) => h("span", {}, swatch(category(i)), label));
  }

  /** `at.y` is the pointer's place on the vertical scale. */
  protected tipRows(at: { time: number; y: number }): Child {
    return this.rowsAt(at.time);
  }

  private draw(afresh: boolean): void {
    update(this.legend, this.lines.length > 0 && this.key());
    if (!this.given || this.options.signal.aborted) return;
    const tables = this.lines.map(({ start, t, v }): uPlot.AlignedData => {
      return start === null || start === t[0] ? [t, v] : [[start, ...t], [null, ...v]];
    });
    const data: uPlot.AlignedData = tables.length ? uPlot.join(tables) : [this.window, [null, null]];

    if (this.plot && !afresh) {
      this.plot.setData(data);
      return;
    }
    this.plot?.destroy();
    this.plot = null;
    // Asking for the width forces a layout, which new data alone does not need.
    if (this.element.clientWidth === 0) return;
    this.plot = new uPlot(this.settings(), data, this.element);
    if (!this.options.passive) this.listen(this.plot);
  }

  protected top(): number {
    const [from, to] = this.window;
    let most = 0;

    for (const { start, t, v } of this.lines) {
      v.forEach((value, i) => {
        if ((t[i] ?? 0) > from && (t[i - 1] ?? start ?? 0) < to) most = Math.max(most, value ?? 0);
      });
    }
    return roundUp(most, this.options.unit);
  }

  protected settings(): uPlot.Options {
    const { unit, height, left = AXIS_WIDTH, right = RIGHT_MARGIN, bare, group, passive, onZoom } = this.options;
    const axis: uPlot.Axis = {
      stroke: colour("muted"),
      font: `11px ${getComputedStyle(this.element).fontFamily}`,
      grid: { stroke: colour("grid"), width: 1 },
      ticks: { show: false },
    };
    const series = Array.from({ length: Math.max(1, this.lines.length) }, (_, i): uPlot.Series => ({
      stroke: category(i),
      fill: this.lines.length === 1 ? `${category(i)}22` : undefined,
      width: this.lines.length > TIP_ROWS ? 1 : 1.5,
      paths: levels,
      points: { show: false },
    }));

    return {
      width: this.element.clientWidth,
      height,
      padding: [8, right, bare ? 8 : 0, 0],
      legend: { show: false },
      cursor: {
        show: !passive,
        y: false,
        points: { show: false },
        drag: { x: Boolean(onZoom), setScale: false, dist: DRAG_LEAST, click: () => undefined },
        sync: group ? { key: group, filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } } : undefined,
      },
      scales: { x: { range: () => this.window }, y: { range: () => [0, this.top()] } },
      series: [{}, ...series],
      axes: [
        { ...axis, show: !bare, size: 24, gap: 8, space: 90, incrs: TIME_STEPS, values: timeLabels },
        {
          ...axis,
          size: left,
          splits: (_plot, _axis, _least, most) => (height < 80 ? [0, most] : [0, most / 2, most]),
          values: (_plot, values) => values.map((value) => quantity(value, unit)),
        },
      ],
      hooks: { draw: [(plot) => this.drawMark(plot)] },
    };
  }

  private drawMark(plot: uPlot): void {
    if (this.marked === null || this.marked < this.window[0] || this.marked > this.window[1]) return;
    plot.ctx.fillStyle = colour("text");
    plot.ctx.fillRect(plot.valToPos(this.marked, "x", true), plot.bbox.top, devicePixelRatio, plot.bbox.height);
  }

  private listen(plot: uPlot): void {
    const { over } = plot;
    const timeAt = (event: MouseEvent) => {
      const { left, width } = over.getBoundingClientRect();

      return plot.posToVal(Math.max(0, Math.min(width, event.clientX - left)), "x");
    };
    const released = (event: MouseEvent) => {
      const pressed = this.pointer;

      this.pointer = null;
      plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      if (!pressed) return;
      const [a, b] = [timeAt(pressed), timeAt(event)];

      if (Math.abs(event.clientX - pressed.clientX) < DRAG_LEAST) this.options.onClick?.(b);
      else if (a !== b) this.options.onZoom?.(Math.min(a, b), Math.max(a, b));
    };

    over.addEventListener("mousedown", (event) => {
      if (event.button !== 0) return;
      this.pointer = event;
      addEventListener("mouseup", released, { once: true });
    });
    over.addEventListener("mousemove", (event) => {
      const time = timeAt(event);
      const rows = this.tipRows({ time, y: plot.posToVal(event.clientY - over.getBoundingClientRect().top, "y") });

      showTip(event, h("h4", {}, dateTime(time, this.window[1] - this.window[0] < 120 ? 3 : 0)), rows);
    });
    over.addEventListener("mouseleave", hideTip);
  }
}
