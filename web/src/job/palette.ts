// Gives each routine a colour: warm ones for MPI, cool ones for the program's own.
import { category, colour, isDark } from "../shared/theme";

// Places in the page's set of colours.
const WARM = [5, 1, 3, 8, 10, 7];
const COOL = [0, 2, 4, 6, 9, 11];
const TINT = 0.5;

function parts(css: string): number[] {
  const hex = css.startsWith("#");

  return (css.match(hex ? /\w\w/g : /\d+/g) ?? []).map((part) => parseInt(part, hex ? 16 : 10));
}

/** `share` of the way from a colour to the background. */
export function faded(css: string, share: number): string {
  const behind = parts(colour("surface"));

  return `rgb(${parts(css)
    .map((part, i) => Math.round(part + ((behind[i] ?? 0) - part) * share))
    .join(",")})`;
}

/** As one word of an ImageData. */
export function pixel(css: string): number {
  return new Uint32Array(Uint8Array.of(...parts(css), 255).buffer)[0] ?? 0;
}

/** Black or white, whichever can be read on it. */
export function inkOn(css: string): string {
  const [red = 0, green = 0, blue = 0] = parts(css);

  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#10151c" : "#ffffff";
}

/** Of a thread that lives, but is in no traced call. */
export function outsideColour(): string {
  return isDark() ? "#34435a" : "#cdd9e6";
}

/** The routines that are asked for first get the clearest colours, and each keeps its own. */
export class Palette {
  private readonly places = new Map<string, { set: number[]; place: number }>();

  private readonly taken = new Map<number[], number>();

  of(name: string, mpi = /^P?MPI_/i.test(name)): string {
    let known = this.places.get(name);

    if (!known) {
      const set = mpi ? WARM : COOL;

      known = { set, place: this.taken.get(set) ?? 0 };
      this.taken.set(set, known.place + 1);
      this.places.set(name, known);
    }
    const full = category(known.set[known.place % known.set.length] ?? 0);

    return known.place < known.set.length ? full : faded(full, TINT);
  }
}
