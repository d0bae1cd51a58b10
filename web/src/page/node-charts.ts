// The charts of the Node view. The URL lists them, as in charts=cpu_usr.cpu_sys,disk_io-device.
import type { Labels, Series, Track } from "../shared/api";
import { Chart } from "../shared/chart";
import { fill, h } from "../shared/dom";
import { naturalOrder } from "../shared/format";
import type { Context } from "../shared/view";
import { Refresher } from "./collector";
import { trackOptions } from "./controls";
import { HeatRows } from "./heat-rows";
import type { ClusterNode } from "./nodes";
import type { Period } from "./period";

const POINTS = 300;
const SERIES_MOST = 2048;
const HEIGHT = 168;
const SCOPES = ["node", "cpu", "device", "rank", "thread"];

// Each with the source that it needs, if many nodes lack that.
const USUAL: [string, string?][] = [
  ["cpu_usr.cpu_sys.cpu_iowait"],
  ["cpu_usr-cpu"],
  ["mem_used.mem_available"],
  ["load1"],
  ["disk_io-device"],
  ["net_io-device"],
  ["fs_io-device", "fs"],
  ["gpu_use-device", "gpu"],
];

function labelOf({ cpu, device, job, rank, tid, event }: Labels): string {
  const owner = tid === undefined ? rank !== undefined && `job ${job ?? ""} rank ${rank}` : `thread ${tid}`;

  return [cpu !== undefined && `CPU ${cpu}`, device, owner, event].filter(Boolean).join(" ");
}

export class NodeCharts {
  readonly element = h("div", { class: "charts" });
  readonly adder: HTMLElement;
  private refreshers: Refresher[] = [];
  private life = new AbortController();

  constructor(
    private readonly context: Context,
    private readonly tracks: readonly Track[],
    private readonly node: ClusterNode,
    private readonly period: Period,
  ) {
    const onchange = () => {
      this.change([...this.names(), select.value]);
      select.value = "";
    };
    const select = h(
      "select",
      { name: "add", "aria-label": "Add a chart", onchange },
      h("option", { value: "" }, "Add a chart…"),
      trackOptions(tracks.filter(({ scopes }) => scopes.some((scope) => SCOPES.includes(scope)))),
    );

    this.adder = select;
    context.signal.addEventListener("abort", () => this.life.abort());
    this.build();
  }

  refresh(): void {
    for (const refresher of this.refreshers) refresher.start();
  }

  private names(): string[] {
    const works = (source?: string) => !source || this.node.sources.some(({ name, state }) => name === source && state !== "off");
    const listed = this.context.url.get("charts");

    return listed?.split(",").filter(Boolean) ?? USUAL.filter(([, source]) => works(source)).map(([name]) => name);
  }

  private change(names: string[]): void {
    this.context.url.push({ charts: names.filter(Boolean).join(",") });
    this.build();
    this.refresh();
  }

  private build(): void {
    const names = this.names();
    const replace = (at: number) => (name: string) => this.change(names.map((each, i) => (i === at ? name : each)));

    this.life.abort();
    this.life = new AbortController();
    this.refreshers = [];
    fill(this.element, names.map((name, at) => this.card(name, replace(at))));
  }

  private card(name: string, replace: (name: string) => void): HTMLElement {
    const [list = "", wanted] = name.split("-");
    const tracks = list.split(".");
    const first = this.tracks.find((track) => track.name === tracks[0]);
    const scopes = SCOPES.filter((scope) => first?.scopes.includes(scope));
    const scope = wanted ?? scopes[0] ?? "node";
    // Colours can show only one track.
    const asked = scope === "cpu" ? tracks.slice(0, 1) : tracks;
    const { signal } = this.life;
    const { zoom: onZoom, choose: onClick } = this.period;
    const chart = new (scope === "cpu" ? HeatRows : Chart)({ unit: first?.unit ?? "", height: HEIGHT, signal, group: "node", onZoom, onClick });
    const note = h("p", { class: "chart-note", hidden: true });
    const refresher = new Refresher(signal, (round) => this.update(chart, note, asked, scope, round));
    const select = h(
      "select",
      { "aria-label": `Scope of ${list}`, onchange: () => replace(`${list}-${select.value}`) },
      scopes.map((each) => h("option", { value: each, selected: each === scope }, each === "node" ? "whole node" : `per ${each === "cpu" ? "CPU" : each}`)),
    );

    this.refreshers.push(refresher);
    return h(
      "section",
      { class: "card", "data-chart": name },
      h(
        "header",
        {},
        h("h2", { title: first?.description }, asked.length > 1 ? (first?.source ?? list) : asked),
        h("span", { class: "spacer" }),
        scopes.length > 1 && select,
        h("button", { title: "Remove this chart", "aria-label": `Remove ${list}`, onclick: () => replace("") }, "×"),
      ),
      refresher.element,
      chart.element,
      chart.legend,
      note,
    );
  }

  private async update(chart: Chart, note: HTMLElement, tracks: string[], scope: string, signal: AbortSignal): Promise<number | null> {
    const interval = this.node.interval ?? 1;
    const parameters = { track: tracks.join(), node: this.node.name, scope, limit: SERIES_MOST };
    const { series, from, to } = await this.context.api.get<{ series: Series[]; from: number; to: number }>(
      "query",
      { ...parameters, ...this.period.parameters(POINTS) },
      signal,
    );
    const lines = series
      .map((each) => ({ ...each, label: [tracks.length > 1 && each.track, labelOf(each.labels)].filter(Boolean).join(" ") || each.track }))
      .sort((a, b) => tracks.indexOf(a.track) - tracks.indexOf(b.track) || naturalOrder(a.label, b.label));
    const source = this.node.sources.find(({ name }) => name === this.tracks.find((track) => track.name === tracks[0])?.source);

    this.period.answered(from, to);
    chart.set(lines, from, to, this.period.at);
    note.hidden = lines.some(({ v }) => v.some((value) => value !== null));
    fill(note, source?.reason ? `No samples. Its source is ${source.state}: ${source.reason}` : "No samples in this period; try a longer one.");
    return this.period.refresh(POINTS, Math.max(interval, 2));
  }
}
