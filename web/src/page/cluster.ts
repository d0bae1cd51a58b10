// The Cluster view: a heat map of the nodes by one track, with those in trouble and the extremes beside it.
import { getAll, type Track } from "../shared/api";
import { Chart, roundUp } from "../shared/chart";
import { type Child, fill, h } from "../shared/dom";
import { count, plural, quantity } from "../shared/format";
import { empty, loading } from "../shared/states";
import { heatColour, heatKey, onTheme } from "../shared/theme";
import { swatch, tipRow } from "../shared/tooltip";
import { link } from "../shared/url";
import { type Context, setTitle } from "../shared/view";
import { askCourse, askValues, COURSE_POINTS, longestInterval, scopeOf, type Values } from "./cluster-values";
import { type Health, Refresher } from "./collector";
import { choice, matches, search, trackOptions } from "./controls";
import { type ClusterNode, spanOf, type Trouble, troubleBadge, type TroubleKind, TROUBLES, troublesOf } from "./nodes";
import { Period } from "./period";
import { type Tile, Tiles } from "./tiles";

const USUAL_TRACK = "cpu_usr";
const TROUBLES_LISTED = 8;
const EXTREMES_LISTED = 5;
const REFRESH_LEAST = 2;

interface Entry {
  node: ClusterNode;
  value: number | null;
  troubles: Trouble[];
}

const KINDS = Object.keys(TROUBLES) as TroubleKind[];
const has = (entry: Entry, kind: string) => entry.troubles.some((trouble) => trouble.kind === kind);

class ClusterView {
  private readonly period: Period;
  private readonly tiles: Tiles;
  private readonly map: Refresher;
  private readonly course: Refresher;
  private readonly summary = h("div", { class: "row summary" });
  private readonly events = h("span");
  private readonly key = h("span");
  private readonly caption = h("div", { class: "caption" });
  private readonly side = h("aside", { class: "stack" });
  private readonly courseCard = h("section", { class: "card" });
  private values: Values = new Map();
  /** Of the first values of this track and time. */
  private state: "loading" | "failed" | "known" = "loading";
  private nodesAreFresh = true;
  private chart: Chart | null = null;
  private chartLife = new AbortController();

  constructor(
    private readonly context: Context,
    private readonly tracks: readonly Track[],
    private track: Track,
    private nodes: readonly ClusterNode[],
    private readonly health: Health,
  ) {
    const { url, signal } = context;

    this.period = new Period(url, health.read_only ? spanOf(nodes) : null, () => this.refresh());
    this.tiles = new Tiles(signal);
    this.map = new Refresher(signal, (round) => this.updateMap(round));
    this.course = new Refresher(signal, (round) => this.updateCourse(round));
    signal.addEventListener("abort", () => this.chartLife.abort());
    onTheme(signal, () => this.show());
  }

  start(): void {
    const { root, url } = this.context;
    const show = () => this.show();
    const onchange = () => {
      url.push({ track: select.value, event: null });
      this.track = this.tracks.find(({ name }) => name === select.value) ?? this.track;
      this.makeChart();
      this.refresh();
    };
    const select = h("select", { name: "track", onchange }, trackOptions(this.tracks, this.track.name));
    const controls = h(
      "header",
      {},
      h("label", {}, "Track", select),
      this.events,
      choice(url, "order", "Order", [["", "name"], ["value", "value"]], show),
      search(url, "find", "Find nodes", show),
      h("span", { class: "spacer" }),
      this.key,
    );

    fill(
      root,
      h(
        "div",
        { class: "stack" },
        h("div", { class: "row" }, h("h1", {}, "Cluster"), this.summary, h("span", { class: "spacer" }), this.period.element),
        this.health.reason && h("p", { class: "notice" }, `The collector is failing: ${this.health.reason}.`),
        this.map.element,
        h(
          "div",
          { class: "cluster" },
          h("div", { class: "stack" }, h("section", { class: "card" }, controls, this.tiles.element, this.caption), this.courseCard),
          this.side,
        ),
      ),
    );
    this.makeChart();
    this.refresh();
  }

  /** The nodes and their troubles show at once, and values of another track or time never stay. */
  private refresh(): void {
    this.values = new Map();
    this.state = "loading";
    this.show();
    this.map.start();
    this.course.start();
  }

  private makeChart(): void {
    const { zoom: onZoom, choose: onClick } = this.period;

    this.chartLife.abort();
    this.chartLife = new AbortController();
    this.chart = new Chart({ unit: this.track.unit, height: 150, signal: this.chartLife.signal, onZoom, onClick });
    fill(
      this.courseCard,
      h(
        "header",
        {},
        h("h2", {}, `${this.track.name} over time`),
        this.chart.legend,
        h("span", { class: "spacer" }),
        h("span", { class: "muted" }, "Click for a moment, drag to zoom"),
      ),
      this.course.element,
      this.chart.element,
    );
  }

  private async updateMap(signal: AbortSignal): Promise<number | null> {
    const { api, url } = this.context;

    if (!this.nodesAreFresh && !this.period.window) this.nodes = await getAll(api, "nodes", "nodes", {}, signal);
    this.nodesAreFresh = false;
    try {
      this.values = await askValues(api, this.track, this.period, this.nodes, signal, (some) => this.showEarly(some));
    } catch (error) {
      if (signal.aborted) throw error;
      if (this.state === "loading") this.state = "failed";
      this.show();
      throw error;
    }
    this.state = "known";
    const events = [...this.values.keys()].filter(Boolean).sort();

    if (!this.events.contains(document.activeElement)) {
      const choices = events.map((event, i) => [i || url.get("event") === event ? event : "", event] as const);

      fill(this.events, events.length > 0 && choice(url, "event", "Event", choices, () => this.refresh()));
      this.events.hidden = events.length === 0;
    }
    this.show();
    return this.period.window ? null : Math.max(REFRESH_LEAST, Math.min(longestInterval(this.nodes), 10));
  }

  private showEarly(values: Values): void {
    if (this.state === "known") return;
    this.values = values;
    this.show();
  }

  private async updateCourse(signal: AbortSignal): Promise<number | null> {
    const { api, url } = this.context;
    const interval = longestInterval(this.nodes);
    const window = this.period.parameters(COURSE_POINTS, interval);
    const { lines, from, to } = await askCourse(api, this.track, url.get("event"), window, this.nodes, signal);

    this.period.answered(from, to);
    this.chart?.set(lines, from, to, this.period.at);
    return this.period.refresh(COURSE_POINTS, Math.max(interval, REFRESH_LEAST));
  }

  private show(): void {
    const { url } = this.context;
    const { name, unit, description } = this.track;
    const values = this.values.get(url.get("event") ?? [...this.values.keys()].sort()[0] ?? "");
    const live = !this.period.window;
    const all = this.nodes.map((node): Entry => {
      const value = live && !node.up ? null : (values?.get(node.name) ?? null);

      return { node, value, troubles: troublesOf(node, this.health.read_only) };
    });
    const only = url.get("only");
    const shown = all.filter((entry) => matches(url.get("find"), entry.node.name) && (!only || has(entry, only)));
    const ranked = shown.filter(({ value }) => value !== null).sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
    const top = roundUp(ranked[0]?.value ?? 0, unit);
    const ordered = url.get("order") === "value" ? [...ranked, ...shown.filter(({ value }) => value === null)] : shown;
    const scope = scopeOf(this.track);

    this.tiles.set(ordered.map((entry) => this.tileOf(entry, top, live || this.health.read_only)));
    fill(this.key, ranked.length > 0 && heatKey(quantity(0, unit), quantity(top, unit)));
    fill(
      this.caption,
      shown.length === 0
        ? empty("No node matches", "Shorten the search, or press the chosen button above again.")
        : this.state !== "known"
          ? this.state === "loading" && loading("the nodes' values")
          : `${name} ${this.period.describe()}${scope === "node" ? "" : `, over the ${scope}s that you may see`}. ${description}.`,
      this.state === "known" && shown.length > 0 && ranked.length === 0 && ` No node has ${name} then; choose another track or time.`,
    );
    this.showSummary(all);
    fill(
      this.side,
      this.troubleCard(shown),
      this.extremesCard("Highest", ranked.slice(0, EXTREMES_LISTED), top),
      this.extremesCard("Lowest", ranked.slice(EXTREMES_LISTED).slice(-EXTREMES_LISTED).reverse(), top),
    );
  }

  private linkTo({ name }: ClusterNode): string {
    return link("node", name, this.period.carried());
  }

  /** Troubles are those of now, so they mark no tile of the past. */
  private tileOf({ node, value, troubles }: Entry, top: number, marked: boolean): Tile {
    const { name, unit } = this.track;
    const trouble = marked ? (troubles[0]?.kind ?? null) : null;
    const lack = this.state === "known" ? "no sample" : "…";
    const href = () => this.linkTo(node);

    return {
      name: node.name,
      get href() {
        return href();
      },
      fraction: value === null ? null : value / top,
      text: trouble === "down" ? "down" : value === null ? lack : quantity(value, unit),
      trouble,
      tip: () => [
        h("h4", {}, node.name),
        tipRow(name, value === null ? lack : quantity(value, unit, 6)),
        troubles.map(({ kind, text }) => h("p", {}, troubleBadge(kind), " ", text)),
      ],
    };
  }

  private showSummary(all: readonly Entry[]): void {
    const { url } = this.context;
    const cpus = all.reduce((sum, { node }) => sum + node.cpus, 0);
    const filter = (kind: TroubleKind) => {
      const number = all.filter((entry) => has(entry, kind)).length;
      const pressed = url.get("only") === kind;
      const onclick = () => {
        url.push({ only: pressed ? null : kind });
        this.show();
      };

      return (
        (number > 0 || pressed) &&
        h(
          "button",
          { "aria-pressed": String(pressed), title: "Show only these", onclick },
          troubleBadge(kind, `${count(number)} ${TROUBLES[kind].title}`),
        )
      );
    };

    fill(this.summary, h("span", { class: "muted" }, `${plural(all.length, "node")}, ${plural(cpus, "CPU")}`), KINDS.map(filter));
  }

  private troubleCard(entries: readonly Entry[]): Child {
    const byKind = KINDS.map((kind) => entries.filter(({ troubles }) => troubles[0]?.kind === kind));
    const kinds = byKind.filter((some) => some.length > 0).length;
    // Many of one kind must not hide the others.
    const listed = byKind.flatMap((some) => some.slice(0, Math.ceil(TROUBLES_LISTED / kinds)));
    const more = byKind.flat().length - listed.length;
    const item = ({ node, troubles }: Entry) =>
      h(
        "li",
        { title: troubles.map(({ text }) => text).join("\n") },
        h("a", { href: this.linkTo(node) }, node.name),
        troubles.slice(0, 1).map(({ kind }) => troubleBadge(kind)),
      );

    return h(
      "section",
      { class: "card troubles" },
      h("header", {}, h("h2", {}, this.health.read_only ? "In trouble" : "In trouble now")),
      listed.length ? h("ul", {}, listed.map(item)) : h("p", { class: "muted" }, "None: sources and clocks are in order."),
      more > 0 && h("p", { class: "muted" }, `and ${count(more)} more`),
    );
  }

  private extremesCard(title: string, entries: readonly Entry[], top: number): Child {
    const item = ({ node, value }: Entry) =>
      h(
        "li",
        {},
        h("a", { href: this.linkTo(node) }, swatch(heatColour((value ?? 0) / top)), node.name),
        h("span", {}, quantity(value, this.track.unit)),
      );

    return (
      entries.length > 0 &&
      h("section", { class: `card ${title.toLowerCase()}` }, h("header", {}, h("h2", {}, title)), h("ul", {}, entries.map(item)))
    );
  }
}

export async function clusterView(context: Context): Promise<void> {
  const { api, root, url, signal } = context;
  const [health, catalogue, nodes] = await Promise.all([
    api.get<Health>("health", {}, signal),
    getAll<Track>(api, "tracks", "tracks", {}, signal),
    getAll<ClusterNode>(api, "nodes", "nodes", {}, signal),
  ]);
  // A job's own tracks belong to no one node, and a peer's number is no amount.
  const tracks = catalogue.filter((track) => scopeOf(track) !== "job" && track.unit !== "id");
  const wanted = url.get("track") ?? USUAL_TRACK;
  const track = tracks.find(({ name }) => name === wanted);
  const start = (found: ClusterNode[]) => track && new ClusterView(context, tracks, track, found, health).start();
  const waiting = new Refresher(signal, async (round) => {
    const found = await getAll<ClusterNode>(api, "nodes", "nodes", {}, round);

    if (found.length === 0) return REFRESH_LEAST;
    start(found);
    return null;
  });

  setTitle("Cluster");
  if (!track) {
    fill(root, empty(`Nodes have no track ${wanted}`, h("a", { href: url.link({ track: null }) }, `Show ${USUAL_TRACK}`), " and choose another there."));
  } else if (nodes.length > 0) {
    start(nodes);
  } else {
    const advice = ["Start ", h("code", {}, "rankmond"), " on a node, and it appears here. If it runs, ask "];

    fill(root, waiting.element, empty("No node has reported yet", advice, h("code", {}, "rankmon doctor"), "."));
    waiting.start();
  }
}
