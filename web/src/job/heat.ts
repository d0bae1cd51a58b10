// Colours each rank's row by one of its tracks.
import { pointAt, type Series, type Track } from "../shared/api";
import { roundUp } from "../shared/chart";
import type { Child } from "../shared/dom";
import { quantity, ranges } from "../shared/format";
import { heatColour, heatKey } from "../shared/theme";
import { tipRow } from "../shared/tooltip";
import type { Layer, RowPainter, Scale } from "./layer";
import { clamp } from "./numbers";
import { pixel } from "./palette";
import type { Row, Rows } from "./rows";
import type { Scene } from "./scene";

const POINTS_MOST = 100_000;
const SHADES = 64;

export class HeatLayer implements Layer {
  private series = new Map<number | null | undefined, Series>();
  private top = 1;

  constructor(
    private readonly scene: Scene,
    private readonly track: Track,
  ) {}

  async load(rows: Rows, scale: Scale): Promise<void> {
    const ranks = rows.lines.flatMap(({ row }) => row.process.rank ?? []);

    if (ranks.length === 0) return;
    const width = clamp(Math.floor(POINTS_MOST / ranks.length), 1, scale.width);
    const { series } = await this.scene.timeline(scale.window, {
      track: this.track.name,
      scope: "rank",
      ranks: ranges(ranks),
      width,
    });
    const most = series.reduce((all, { v }) => v.reduce((own: number, value) => Math.max(own, value ?? 0), all), 0);

    this.series = new Map(series.map((each) => [each.labels.rank, each]));
    // A share of one CPU passes 100 a little where ticks fall unevenly.
    this.top = this.track.unit === "%" && most < 150 ? 100 : roundUp(most, this.track.unit);
  }

  painter({ window: [from, to] }: Scale, width: number): RowPainter {
    const shades = Array.from({ length: SHADES + 1 }, (_, i) => pixel(heatColour(i / SHADES)));

    return (row, pixels) => {
      const { start = null, t = [], v = [] } = this.series.get(row.process.rank) ?? {};
      const x = (time = 0) =>
        clamp(Math.round(((time - this.scene.clock.origin - from) / (to - from)) * width), 0, width);

      v.forEach((value, i) => {
        if (value !== null)
          pixels.fill(
            shades[clamp(Math.round((value / this.top) * SHADES), 0, SHADES)] ?? 0,
            x(t[i - 1] ?? start ?? t[i]),
            x(t[i]),
          );
      });
    };
  }

  tip(row: Row, time: number): Child {
    const series = this.series.get(row.process.rank);
    const value = series?.v[pointAt(series, this.scene.clock.origin + time)] ?? null;

    return tipRow(this.track.name, value === null ? "no sample" : quantity(value, this.track.unit, 6));
  }

  legend(): Child {
    return [heatKey(quantity(0, this.track.unit), quantity(this.top, this.track.unit)), this.track.description];
  }

  remarks(): string[] {
    return this.series.size ? [] : [`No samples of ${this.track.name} here: zoom out, or colour by another track`];
  }
}
