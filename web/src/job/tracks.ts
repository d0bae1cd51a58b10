// The counter tracks beneath the rows.
import type { Parameters, Series, Track } from "../shared/api";
import { Chart } from "../shared/chart";
import { type Child, h, update } from "../shared/dom";
import { ranges } from "../shared/format";
import { messageOf } from "../shared/states";
import { category } from "../shared/theme";
import { swatch } from "../shared/tooltip";
import { Latest } from "./latest";
import type { Scale } from "./layer";
import type { Span } from "./numbers";
import type { Scene } from "./scene";

const LINES_MOST = 8; // As HTML_LINES, by which report.html is filled.
const FLAGGED_MOST = 3;
const HEIGHT = 54;
const PIXELS_A_POINT = 2;
const USUAL = ["cpu_usr", "task_runq_wait", "disk_io", "net_io"];

export type LabelledSeries = Series & { label: string };

interface Loaded {
  series: LabelledSeries[];
  /** A narrower window would show no more. */
  finest: boolean;
}

/** Those in the URL, or else the chosen finding's evidence and the usual ones. */
export function chosenTracks(scene: Scene): Track[] {
  const evidence = scene.finding?.evidence.flatMap(({ track }) => track ?? []) ?? [];
  const names =
    scene.context.url.get("tracks")?.split(",") ?? [...new Set([...evidence, ...USUAL])].slice(0, USUAL.length);

  return [...new Set(names)].flatMap((name) => scene.tracks.find((track) => track.name === name) ?? []);
}

function labelOf({ labels: { rank, node, device, event } }: Series): string {
  return [rank === undefined ? (node ?? "job") : `rank ${rank}`, device, event].filter(Boolean).join(" ");
}

/** A line for each rank or node if they are few; else their mean and maximum, and a finding's own. */
export async function loadTrack(scene: Scene, track: Track, window: Span, width: number): Promise<Loaded> {
  const hasRanks = scene.job.ranks.length > 0;
  const scope =
    [hasRanks ? "rank" : "node", "node", "job"].find((each) => track.scopes.includes(each)) ?? track.scopes[0];
  const byRank = scope === "rank" || scope === "thread";
  const chosen = byRank ? scene.ranks : null;
  const size = scene.job.launches.find(({ launch }) => launch === scene.outline.launch)?.size ?? 0;
  const members = byRank ? (chosen ? scene.chosen.length : size) : scope === "job" ? 1 : scene.job.nodes.length;
  const ask = async (parameters: Parameters, label?: string): Promise<Loaded> => {
    const answer = await scene.timeline(window, { track: track.name, scope, ranks: chosen, width, ...parameters });
    const series = answer.series.map((each) => ({
      ...each,
      label: [label ?? labelOf(each), label && each.labels.event].filter(Boolean).join(" "),
    }));
    // Series are combined at the longest interval in the window, and a part of it may have a shorter one.
    const combined = scope === "job" || "reduce" in parameters;

    return { series, finest: answer.series_step === null && !combined };
  };
  const apart = scope === "thread" ? { reduce: "sum", by: "rank" } : {};

  if (members <= LINES_MOST) return ask(apart);
  const flagged = byRank ? [...scene.flagged].slice(0, FLAGGED_MOST).flatMap((rank) => rank ?? []) : [];
  const parts = await Promise.all([
    ask({ reduce: "mean" }, `mean of ${scope ?? ""}s`),
    ask({ reduce: "max" }, "highest"),
    ...(flagged.length ? [ask({ ...apart, ranks: ranges(flagged) })] : []),
  ]);

  return { series: parts.flatMap(({ series }) => series), finest: parts.every(({ finest }) => finest) };
}

export class TrackStrip {
  readonly element: HTMLElement;
  readonly latest: Latest;
  private readonly chart: Chart;
  private readonly legend = h("span", { class: "legend" });
  private readonly life = new AbortController();
  private lines: LabelledSeries[] | null = null;
  /** The scale and the ranks of the lines, if they hold all that there will ever be of those. */
  private complete: { scale: Scale; ranks: string | null } | null = null;

  /** `gutter` is the room left of the plot. */
  constructor(
    private readonly scene: Scene,
    readonly track: Track,
    gutter: number,
    settled: (strip: TrackStrip) => void,
  ) {
    const onclick = () => {
      const others = chosenTracks(scene).filter((each) => each !== track);

      scene.change({ tracks: others.map(({ name }) => name).join(",") });
    };

    this.latest = new Latest(() => settled(this));
    this.chart = new Chart({
      unit: track.unit,
      height: HEIGHT,
      signal: this.life.signal,
      left: gutter,
      right: 0,
      bare: true,
      passive: true,
    });
    this.element = h(
      "section",
      { class: "track" },
      h(
        "header",
        {},
        h("h3", {}, track.name),
        h("span", { class: "about muted", title: track.description }, track.description),
        this.legend,
        h("button", { onclick, title: "Remove", "aria-label": `Remove ${track.name}` }, "×"),
      ),
      this.chart.element,
    );
  }

  close(): void {
    this.life.abort();
    this.element.remove();
  }

  /** Asks for what a scale needs, unless it lies within what is here in full. */
  follow(wanted: Scale): void {
    const { scene, track, complete } = this;
    const { ranks } = scene;
    const scale = complete?.ranks === ranks && complete.scale.holds(wanted) ? complete.scale : wanted;

    this.latest.want([scale, ranks, scene.context.url.get("finding")], async () => {
      this.complete = null; // If this fails, the next move asks again.
      const { series, finest } = await loadTrack(scene, track, scale.window, Math.ceil(scale.width / PIXELS_A_POINT));
      const { origin } = scene.clock;

      this.complete = finest && scene.job.end !== null ? { scale, ranks } : null;
      this.lines = series.map((each) => ({
        ...each,
        start: each.start && each.start - origin,
        t: each.t.map((time) => time - origin),
      }));
    });
  }

  draw(scale: Scale): void {
    const { lines, latest } = this;
    const [from, to] = scale.window;
    const isInSight = ({ start, t }: Series) => (start ?? to) < to && (t.at(-1) ?? from) > from;

    if (lines) this.chart.set(lines, from, to);
    if (latest.error) update(this.legend, h("span", { class: "trouble", role: "alert" }, messageOf(latest.error)));
    else if (lines?.length === 0 || (lines && !latest.busy && !lines.some(isInSight)))
      update(this.legend, "No samples here");
    else
      update(
        this.legend,
        lines?.slice(0, LINES_MOST).map(({ label }, i) => h("span", {}, swatch(category(i)), label)),
      );
  }

  tip(time: number): Child {
    return [h("p", {}, this.track.name), this.chart.rowsAt(time)];
  }
}
