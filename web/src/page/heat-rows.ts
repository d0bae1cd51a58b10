// A chart for more series than lines can show, such as a node's CPUs: a row of colours for each.
import type uPlot from "uplot";
import { pointAt } from "../shared/api";
import { Chart } from "../shared/chart";
import type { Child } from "../shared/dom";
import { quantity } from "../shared/format";
import { heatColour, heatKey } from "../shared/theme";
import { tipRow } from "../shared/tooltip";

const LABEL_HEIGHT = 16;

export class HeatRows extends Chart {
  protected override key(): Child {
    return heatKey(quantity(0, this.options.unit), quantity(this.top(), this.options.unit));
  }

  protected override tipRows({ time, y }: { time: number; y: number }): Child {
    const line = this.lines[Math.floor(y)];
    const value = line?.v[pointAt(line, time)] ?? null;

    return line && tipRow(line.label, value === null ? "no sample" : quantity(value, this.options.unit, 6));
  }

  protected override settings(): uPlot.Options {
    const settings = super.settings();
    const [time = {}, values = {}] = settings.axes ?? [];
    const rows = this.lines.length;
    const every = 2 ** Math.max(0, Math.ceil(Math.log2((rows * LABEL_HEIGHT) / (this.options.height - 32))));
    const labels: uPlot.Axis = {
      ...values,
      grid: { show: false },
      splits: () => this.lines.flatMap((_, row) => (row % every ? [] : [row + 0.5])),
      values: (_plot, places) => places.map((place) => this.lines[Math.floor(place)]?.label ?? ""),
    };

    return {
      ...settings,
      scales: { ...settings.scales, y: { dir: -1, range: () => [0, Math.max(1, rows)] } },
      series: settings.series.map((series, i) => (i ? { ...series, paths: () => null } : series)),
      axes: [{ ...time, grid: { show: false } }, labels],
      hooks: { draw: [(plot) => this.paint(plot), ...(settings.hooks?.draw ?? [])] },
    };
  }

  private paint(plot: uPlot): void {
    const { left, width } = plot.bbox;
    const top = this.top();
    const x = (time: number) => Math.round(Math.max(left, Math.min(left + width, plot.valToPos(time, "x", true))));
    const y = (row: number) => Math.round(plot.valToPos(row, "y", true));
    const gap = y(1) - y(0) > 6 * devicePixelRatio ? 1 : 0;

    plot.ctx.save();
    this.lines.forEach(({ start, t, v }, row) => {
      t.forEach((time, i) => {
        const [value, from] = [v[i] ?? null, x(t[i - 1] ?? start ?? time)];

        if (value === null) return;
        plot.ctx.fillStyle = heatColour(value / top);
        plot.ctx.fillRect(from, y(row), x(time) - from, y(row + 1) - y(row) - gap);
      });
    });
    plot.ctx.restore();
  }
}
