// Spans, sets of ranks, and times to the nanosecond, which a double of Unix seconds cannot hold.

export type Span = readonly [from: number, to: number];

const NS = 1_000_000_000n;

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

/** Moves a span into `bounds`, and shortens it if it is longer. */
export function within([from, to]: Span, [least, most]: Span): Span {
  const length = Math.min(to - from, most - least);
  const start = clamp(from, least, most - length);

  return [start, start + length];
}

/** Scales a span around the point at `fraction` of it, to no less than `least`. */
export function scaled([from, to]: Span, factor: number, fraction: number, least: number): Span {
  const length = Math.max(least, (to - from) * factor);
  const start = from + (to - from - length) * fraction;

  return [start, start + length];
}

/** Whether a number is in a list such as "0-3,8"; null if the text is not such a list. */
export function listed(text: string): ((number: number) => boolean) | null {
  if (!/^\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*$/.test(text)) return null;
  const spans = text.split(",").map((part): Span => {
    const [first = 0, last = first] = part.split("-").map(Number);

    return [first, last];
  });

  if (spans.some(([first, last]) => last < first)) return null;
  return (number) => spans.some(([first, last]) => number >= first && number <= last);
}

/** The view's times are seconds after the start of the job. */
export class Clock {
  private readonly originNs: bigint;

  constructor(readonly origin: number) {
    this.originNs = BigInt(Math.floor(origin)) * NS + BigInt(Math.round((origin % 1) * 1e9));
  }

  ofNanoseconds(text: string): number {
    return Number(BigInt(text) - this.originNs) / 1e9;
  }

  /** As Unix seconds with nine decimals. */
  unix(time: number): string {
    const ns = this.originNs + BigInt(Math.round(time * 1e9));

    return `${ns / NS}.${String(ns % NS).padStart(9, "0")}`;
  }
}

/** With as many decimals as tell two times `precision` apart. */
export function seconds(time: number, precision: number): string {
  return time.toFixed(clamp(Math.ceil(-Math.log10(precision) - 1e-6), 0, 9));
}
