// The timeline: rows and tracks on one axis, under one cursor.
import type { Track } from "../shared/api";
import { type Child, fill, h, onResize, update } from "../shared/dom";
import { count, dateTime, duration, timeOfDay } from "../shared/format";
import { empty, failure } from "../shared/states";
import { onTheme } from "../shared/theme";
import { hideTip, showTip, tipRow } from "../shared/tooltip";
import { listen, type Stage } from "./gestures";
import { HeatLayer } from "./heat";
import { Latest } from "./latest";
import { type Layer, Scale } from "./layer";
import { clamp, seconds, type Span } from "./numbers";
import { makeLabels, paintRows, paintRuler } from "./paint";
import { nameOf, Rows } from "./rows";
import type { Scene } from "./scene";
import { StateLayer } from "./states";
import { colouring, toolbar } from "./toolbar";
import { chosenTracks, TrackStrip } from "./tracks";

const GUTTER = 168; // As --gutter in job.css.
const LEGEND_LINE = 6;

function place(element: HTMLElement, span: Span | null): void {
  element.hidden = !span || span[1] < span[0];
  element.style.left = `${GUTTER + (span?.[0] ?? 0)}px`;
  element.style.width = `${span ? span[1] - span[0] : 0}px`;
}

class TimelineStage implements Stage {
  readonly element: HTMLElement;
  readonly legend = h("div", { class: "legend routines" });
  readonly status = h("p", { class: "remarks muted" });
  rows: Rows;
  scale: Scale;
  private readonly ruler = h("canvas");
  private readonly canvas = h("canvas", { class: "plot" });
  private readonly labels = h("div", { class: "labels" });
  private readonly thumb = h("i", { class: "thumb" });
  private readonly notice = h("div");
  private readonly trackList = h("div");
  private readonly cursor = h("i", { class: "cursor", hidden: true });
  private readonly band = h("i", { class: "band", hidden: true });
  private readonly selection = h("i", { class: "selection", hidden: true });
  private readonly latest = new Latest(() => this.drawSoon(this));
  /** What the next frame draws: the stage itself for its rows, and strips. */
  private readonly stale = new Set<TimelineStage | TrackStrip>();
  private strips: TrackStrip[] = [];
  private coloured: Track | null = null;
  private layer: Layer;
  private pointer: MouseEvent | null = null;
  private width = 0;
  private frame = 0;

  constructor(
    private readonly scene: Scene,
    private readonly signal: AbortSignal,
  ) {
    this.rows = new Rows(scene, false);
    this.scale = new Scale(scene.window, 1);
    this.layer = new StateLayer(scene);
    this.element = h(
      "div",
      { class: "stage", tabindex: 0, role: "group", "aria-label": "Timeline", "aria-busy": "true" },
      h("div", { class: "ruler" }, h("span", { class: "muted" }, `Since ${timeOfDay(scene.clock.origin)}`), this.ruler),
      h("div", { class: "rows" }, this.labels, this.canvas, this.thumb),
      [this.notice, this.trackList, this.band, this.selection, this.cursor],
    );
    this.element.addEventListener("pointermove", (event) => this.point(event));
    this.element.addEventListener("pointerleave", () => this.point(null));
    listen(scene, this, signal);
    scene.onChange(signal, () => this.follow());
    onResize(this.element, signal, () => {
      if (this.element.clientWidth !== this.width) this.follow();
    });
    // By then the element is in the document, and its requests need not wait for a frame.
    queueMicrotask(() => this.follow());
    onTheme(signal, () => this.drawSoon(this, ...this.strips));
    signal.addEventListener("abort", () => this.strips.forEach((strip) => strip.close()));
  }

  get pivot(): number {
    return this.pointer ? clamp(this.locate(this.pointer).x / this.scale.width, 0, 1) : 0.5;
  }

  locate({ clientX, clientY }: MouseEvent): { x: number; y: number } {
    const { left, top } = this.canvas.getBoundingClientRect();

    return { x: clientX - left, y: clientY - top };
  }

  select(span: Span | null): void {
    place(this.selection, span);
  }

  /** Takes up the scene's choices, and asks for what they need. */
  private follow(): void {
    const { scene } = this;
    const coloured = colouring(scene);

    this.width = this.element.clientWidth;
    if (this.signal.aborted || this.width === 0) return;
    if (coloured !== this.coloured) this.layer = coloured ? new HeatLayer(scene, coloured) : new StateLayer(scene);
    this.coloured = coloured;
    const rows = (this.rows = new Rows(scene, !coloured));
    const scale = (this.scale = new Scale(scene.window, Math.max(GUTTER, this.width - GUTTER)));
    const wish = [
      scale,
      coloured,
      Math.floor(Math.log2(rows.rowHeight)),
      rows.lines.map(({ row }) => [row.thread, row.process.rank]),
    ];
    const { layer } = this;

    this.latest.want(wish, () => layer.load(rows, scale));
    this.followTracks();
    this.drawSoon(this, ...this.strips);
  }

  private followTracks(): void {
    const strips = chosenTracks(this.scene).map(
      (track) =>
        this.strips.find((strip) => strip.track === track) ??
        new TrackStrip(this.scene, track, GUTTER, (strip) => this.takeUp(strip)),
    );

    if (strips.length !== this.strips.length || strips.some((strip, i) => strip !== this.strips[i])) {
      for (const strip of this.strips) if (!strips.includes(strip)) strip.close();
      fill(
        this.trackList,
        strips.map(({ element }) => element),
      );
    }
    this.strips = strips;
    for (const strip of strips) strip.follow(this.scale);
  }

  /** Tracks that come before the rows wait for those rows' frame, since frames of their own would delay it. */
  private takeUp(strip: TrackStrip): void {
    if (this.latest.busy) this.stale.add(strip);
    else this.drawSoon(strip);
  }

  private drawSoon(...parts: (TimelineStage | TrackStrip)[]): void {
    if (this.signal.aborted) return;
    for (const part of parts) this.stale.add(part);
    this.element.setAttribute("aria-busy", "true");
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.stale.has(this)) this.draw();
      for (const strip of this.strips) if (this.stale.has(strip)) strip.draw(this.scale);
      this.stale.clear();
      if (this.pointer) this.point(this.pointer);
      this.element.setAttribute("aria-busy", String(this.latest.busy || this.strips.some(({ latest }) => latest.busy)));
    });
  }

  private draw(): void {
    const { scene, rows, scale, layer, latest } = this;
    const found = scene.finding && scene.relative(scene.finding.from, scene.finding.to);
    const [first, last] = rows.span;

    paintRuler(this.ruler, scale);
    paintRows(this.canvas, rows, scale, layer);
    update(this.labels, makeLabels(rows, layer));
    update(this.legend, rows.all.length > 0 && layer.legend());
    place(this.band, found && [Math.max(0, scale.x(found[0])), Math.min(scale.width, scale.x(found[1]))]);
    this.thumb.hidden = last - first >= rows.all.length;
    this.thumb.style.top = `${(100 * first) / rows.all.length}%`;
    this.thumb.style.height = `${(100 * (last - first)) / rows.all.length}%`;
    update(
      this.notice,
      latest.error ? failure(latest.error, () => latest.run()) : rows.all.length === 0 && this.noRows(),
    );
    update(this.status, this.remarks().join(" · "));
  }

  private noRows(): HTMLElement {
    return this.scene.ranks
      ? empty("No such ranks", "Type other ranks, or clear the field to see all.")
      : empty("No ranks", "No launcher, such as mpirun or srun, has started any. The job's tracks follow.");
  }

  private remarks(): string[] {
    const { rows, scale, layer } = this;
    const thinned = `1 in ${rows.stride} of ${count(Math.round(rows.span[1] - rows.span[0]))} rows is drawn; Shift and wheel shows the others`;

    return [
      `${duration(scale.window[1] - scale.window[0])} in sight`,
      ...(rows.stride > 1 ? [thinned] : []),
      ...(rows.all.length ? layer.remarks(rows) : []),
    ];
  }

  private point(event: MouseEvent | null): void {
    const { x, y } = event ? this.locate(event) : { x: -1, y: 0 };
    const { scale, layer } = this;
    const time = scale.time(x);
    const row = y < this.rows.height ? this.rows.lineAt(y)?.row : undefined;
    const strip = this.strips.find(({ element }) => element.matches(":hover"));
    const inside = event && x >= 0 && x <= scale.width;

    this.pointer = inside ? event : null;
    place(this.cursor, inside ? [x, x + 1] : null);
    if (!inside || event.buttons) {
      hideTip();
      return;
    }
    const about = row && [nameOf(row.process), row.process.node, row.unfolded && layer.threadName?.(row)];

    showTip(
      event,
      tipRow(dateTime(this.scene.clock.origin + time, 3), `${seconds(time, scale.perPixel)} s`),
      row && [h("h4", {}, about?.filter(Boolean).join(" · ")), layer.tip(row, time, y, scale)],
      strip?.tip(time),
    );
  }
}

export function timelineTab(scene: Scene, signal: AbortSignal): Child {
  const stage = new TimelineStage(scene, signal);

  // Its height is fixed, so that the rows stay under the pointer while it changes.
  stage.legend.classList.toggle("tall", scene.outline.routines.length > LEGEND_LINE);
  return [toolbar(scene, stage.legend, signal), stage.element, stage.status];
}
