// Writes values with their units, and times in the browser's zone.

/** Stands for a gap, or a field that does not apply. */
export const NONE = "–";

const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi"];
const DECIMAL = ["", "k", "M", "G", "T", "P"];

function digits(value: number, count: number): string {
  return String(Number(Math.abs(value) >= 10 ** count ? value.toFixed(0) : value.toPrecision(count)));
}

/** The factor and the name of the unit that suits values up to `size`: [1048576, "MiB/s"]. */
export function scaledUnit(size: number, unit: string): [number, string] {
  const power = (base: number) => Math.min(5, Math.max(0, Math.floor(Math.log(size || 1) / Math.log(base) + 1e-9)));

  if (unit === "B" || unit === "B/s") return [1024 ** power(1024), `${BINARY[power(1024)] ?? ""}${unit}`];
  if (unit === "1/s" || unit === "Hz" || unit === "W")
    return [1000 ** power(1000), `${DECIMAL[power(1000)] ?? ""}${unit.replace("1/", "/")}`];
  if (unit === "s" && size > 0 && size < 1) return size < 1e-6 ? [1e-9, "ns"] : size < 1e-3 ? [1e-6, "µs"] : [1e-3, "ms"];
  return [1, unit];
}

/** A value of a track's unit, to `count` digits: "1.5 MiB/s", "37.2 %", "250 µs". */
export function quantity(value: number | null | undefined, unit: string, count = 3): string {
  if (value === null || value === undefined) return NONE;
  const [factor, name] = scaledUnit(Math.abs(value), unit);

  return `${digits(value / factor, count)} ${name}`.trim();
}

/** As in the command's output, a character that would move, hide or reorder the text around it becomes its bytes. */
export function printable(text: string): string {
  const escape = (byte: number) => `\\x${byte.toString(16).padStart(2, "0")}`;

  return text.replace(/[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu, (letter) =>
    Array.from(new TextEncoder().encode(letter), escape).join(""),
  );
}

/** "12,345" */
export function count(value: number): string {
  return value.toLocaleString("en-US");
}

/** "1 node", "2 nodes" */
export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** "250 µs", "12.3 s", "4 min 5 s", "2 h 3 min", "3 d 4 h" */
export function duration(seconds: number | null | undefined): string {
  if (seconds === null || seconds === undefined || seconds < 60) return quantity(seconds, "s");
  const pair = (size: number, name: string, partSize: number, partName: string) => {
    const whole = Math.round(seconds / partSize) * partSize;
    const part = (whole % size) / partSize;

    return `${Math.floor(whole / size)} ${name}${part ? ` ${part} ${partName}` : ""}`;
  };

  if (seconds < 3600) return pair(60, "min", 1, "s");
  return seconds < 86400 ? pair(3600, "h", 60, "min") : pair(86400, "d", 3600, "h");
}

/** Unix seconds as "2026-12-25 17:39:01", with `decimals` of the second, three at most. */
export function dateTime(seconds: number | null | undefined, decimals = 0): string {
  if (seconds === null || seconds === undefined) return NONE;
  const ms = Math.round(seconds * 1000);
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);

  if (Number.isNaN(local.getTime())) return NONE;
  return local.toISOString().replace("T", " ").slice(0, decimals ? 20 + Math.min(decimals, 3) : 19);
}

/** "17:39:01" */
export function timeOfDay(seconds: number, decimals = 0): string {
  return dateTime(seconds, decimals).slice(11);
}

/** [0, 1, 2, 3, 8] as "0-3,8", which the API takes. */
export function ranges(numbers: readonly number[]): string {
  const runs: [number, number][] = [];

  for (const number of [...new Set(numbers)].sort((a, b) => a - b)) {
    const last = runs.at(-1);

    if (last?.[1] === number - 1) last[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
}

const collator = new Intl.Collator("en", { numeric: true });

/** Orders names as people do: n2 before n10. */
export function naturalOrder(a: string, b: string): number {
  return collator.compare(a, b);
}
