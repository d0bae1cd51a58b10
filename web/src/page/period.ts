// The time that a view shows: live over the `last` seconds, or `from` and `to`, with a chosen moment `at`.
import type { Parameters } from "../shared/api";
import { fill, h } from "../shared/dom";
import { dateTime, duration, timeOfDay } from "../shared/format";
import type { UrlState } from "../shared/url";
import { choice, moment } from "./controls";

const USUAL_SPAN = 300;
const SPANS = [60, USUAL_SPAN, 900, 3600, 21600, 86400, 604800];
const SPAN_LEAST = 0.05;
// From 300 on, the collector answers from roll-ups.
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

/** The API's name for the least round step of at least that many seconds. */
export function stepOf(seconds: number): string {
  return `${1000 * (STEPS.find((step) => step >= seconds) ?? 86400 * Math.ceil(seconds / 86400))}ms`;
}

const toMs = (seconds: number) => Math.round(seconds * 1000) / 1000;

export class Period {
  readonly element = h("div", { class: "row period" });
  /** The window of the latest answer. A live one is known only so, since the browser's clock may be off. */
  private latest: [number, number] | null = null;

  /** `recorded` is the span of a store that takes no more samples. */
  constructor(
    private readonly url: UrlState,
    private readonly recorded: [number, number] | null,
    private readonly changed: () => void,
  ) {
    this.showControls();
  }

  get at(): number | null {
    return this.url.number("at");
  }

  /** null while live. */
  get window(): [number, number] | null {
    const [from, to, at] = [this.url.number("from"), this.url.number("to"), this.at];

    if (from !== null && to !== null && from < to) return [from, to];
    return this.recorded ?? (at === null ? null : [at - this.span / 2, at + this.span / 2]);
  }

  private get span(): number {
    return Math.max(1, this.url.number("last") ?? USUAL_SPAN);
  }

  /** For /query, to give about that many points, in steps of at least `least` seconds. */
  parameters(points: number, least = 0): Parameters {
    const { window } = this;
    const step = stepOf(Math.max(least, (window ? window[1] - window[0] : this.span) / points));

    return window ? { from: window[0], to: window[1], step } : { from: `-${Math.round(this.span)}s`, step };
  }

  /** The seconds until a chart of that many points has a new one; null if it never will. */
  refresh(points: number, interval: number): number | null {
    return this.window ? null : Math.max(1, interval, this.span / points);
  }

  /** What another view needs to show the same time. */
  carried(): Parameters {
    return Object.fromEntries(["last", "from", "to", "at"].map((name) => [name, this.url.get(name)]));
  }

  /** "now", "at 2026-12-25 17:39:01" or "from ... to ...": what a single value stands for. */
  describe(): string {
    const { at, window } = this;

    if (at !== null) return `at ${dateTime(at, window && window[1] - window[0] < 60 ? 1 : 0)}`;
    return window ? `mean from ${dateTime(window[0])} to ${timeOfDay(window[1])}` : "now";
  }

  answered(from: number, to: number): void {
    this.latest = [from, to];
  }

  readonly zoom = (from: number, to: number): void => {
    const { at } = this;

    this.go(from, Math.max(to, from + SPAN_LEAST), at !== null && at >= from && at <= to ? at : null);
  };

  readonly choose = (at: number): void => {
    const [from, to] = this.window ?? this.latest ?? [at - this.span / 2, at + this.span / 2];
    const shift = at < from || at > to ? at - (from + to) / 2 : 0;

    this.go(from + shift, to + shift, at);
  };

  private go(from: number | null, to: number | null, at: number | null): void {
    this.url.push({ from: from && toMs(from), to: to && toMs(to), at: at && toMs(at) });
    this.showControls();
    this.changed();
  }

  private showControls(): void {
    const { window } = this;
    const moved = ["from", "at"].some((name) => this.url.get(name) !== null);
    const focused = [...this.element.children].findIndex((child) => child === document.activeElement);
    const move = (text: string, title: string, left: number, right: number) => {
      const onclick = () => {
        const [from, to] = this.window ?? this.latest ?? [];

        if (from && to) this.zoom(from + left * (to - from), to + right * (to - from));
      };

      return h("button", { title, "aria-label": title, onclick }, text);
    };
    const spans = SPANS.map((span) => [span === USUAL_SPAN ? "" : String(span), duration(span)] as const);
    const chosen = (at: number | null) => (at === null ? this.go(window?.[0] ?? null, window?.[1] ?? null, null) : this.choose(at));

    fill(
      this.element,
      h("label", {}, "Moment", moment("at", this.at, (at) => setTimeout(chosen, 0, at))),
      move("‹", "Earlier", -0.5, -0.5),
      move("−", "Zoom out", -0.5, 0.5),
      move("›", "Later", 0.5, 0.5),
      !window && choice(this.url, "last", "Last", spans, this.changed),
      h(
        "button",
        { "aria-pressed": String(!moved), onclick: () => this.go(null, null, null) },
        this.recorded ? "Whole run" : "Live",
      ),
    );
    (this.element.children[focused] as HTMLElement | undefined)?.focus();
  }
}
