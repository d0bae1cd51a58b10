// What is known of the job, and what the user has chosen to see of it. The URL holds each choice.
import { getAll, type Parameters, type Track } from "../shared/api";
import type { Context } from "../shared/view";
import type { Finding, JobDetail, Profile, Report, Timeline, Trace } from "./answers";
import { clamp, Clock, listed, seconds, type Span, within } from "./numbers";
import { Palette } from "./palette";

export const SPAN_LEAST = 200e-9;
const OUTLINE_CELLS = 60_000;
const OUTLINE_WIDTH_MOST = 2048;
const FINDING_MARGIN = 0.06;
const FINDING_SPAN_LEAST = 0.02;

/** A rank, or a traced process that is not one. */
export interface Process {
  rank: number | null;
  name: string;
  node: string | null;
  pid: number | null;
  /** The number of its first thread in the trace; the others follow. */
  thread: number;
  threads: number;
}

export class Scene {
  readonly clock: Clock;
  readonly palette = new Palette();
  readonly processes: Process[];
  report: Report | null = null;
  private readonly changes = new EventTarget();
  private profiled: { ranks: string | null; profile: Promise<Profile> } | null = null;

  private constructor(
    readonly context: Context,
    readonly job: JobDetail,
    readonly traces: Trace[],
    readonly tracks: Track[],
    /** Each process's first thread, coarsely. Its `to` grows while a job without a trace runs. */
    readonly outline: Timeline,
  ) {
    this.clock = new Clock(job.start);
    this.processes = outline.trace
      ? outline.threads.map((each) => ({ ...each, name: each.process, threads: each.process_threads }))
      : job.ranks.filter(({ launch }) => launch === outline.launch).map((each) => ({ ...each, thread: 0, threads: 0 }));
    this.processes.sort((a, b) => (a.rank ?? Number.MAX_VALUE) - (b.rank ?? Number.MAX_VALUE));
    for (const { name, mpi } of [...outline.routines].sort((a, b) => b.cells - a.cells)) this.palette.of(name, mpi);
  }

  static async open(context: Context): Promise<Scene> {
    const { api, url, signal } = context;
    const route = `jobs/${encodeURIComponent(url.subject)}`;
    const listing = getAll<Trace>(api, `${route}/traces`, "traces", {}, signal);
    const outlining = listing.then((traces) => {
      const threads = traces.reduce((most, trace) => Math.max(most, trace.threads), 1);
      const width = clamp(Math.floor(OUTLINE_CELLS / threads), 1, OUTLINE_WIDTH_MOST);
      const choice = { launch: url.get("launch"), trace: url.get("trace") };

      return api.get<Timeline>(
        `${route}/timeline`,
        { ...choice, width, threads: "main", runs: "text", track: "", messages: 0 },
        signal,
      );
    });
    const [job, traces, tracks, outline] = await Promise.all([
      api.get<JobDetail>(route, {}, signal),
      listing,
      getAll<Track>(api, "tracks", "tracks", {}, signal),
      outlining,
    ]);

    return new Scene(context, job, traces, tracks, outline);
  }

  /** `route` follows the job's own. */
  ask<Answer>(route: string, parameters: Parameters = {}): Promise<Answer> {
    return this.context.api.get(`jobs/${this.job.key}${route}`, parameters, this.context.signal);
  }

  timeline([from, to]: Span, parameters: Parameters): Promise<Timeline> {
    const { launch, trace } = this.outline;
    const window = { from: this.clock.unix(from), to: this.clock.unix(to) };

    return this.ask("/timeline", {
      launch,
      trace: trace?.id,
      ...window,
      threads: "",
      runs: "text",
      track: "",
      messages: 0,
      ...parameters,
    });
  }

  /** Of the chosen ranks; a file has only that of all. */
  profile(): Promise<Profile> {
    const ranks = this.context.api.offline ? null : this.ranks;

    if (this.profiled?.ranks !== ranks) {
      this.profiled = { ranks, profile: this.ask("/profile", { trace: this.outline.trace?.id, ranks, paths: "true" }) };
      this.profiled.profile.catch(() => (this.profiled = null));
    }
    return this.profiled.profile;
  }

  onChange(signal: AbortSignal, changed: () => void): void {
    this.changes.addEventListener("change", changed, { signal });
  }

  /** With `remember`, Back undoes it. */
  change(choices: Parameters = {}, remember = false): void {
    if (remember) this.context.url.push(choices);
    else this.context.url.set(choices);
    this.changes.dispatchEvent(new Event("change"));
  }

  /** The list of ranks that the user has typed, if it is one. */
  get ranks(): string | null {
    const text = this.context.url.get("ranks");

    return text && listed(text) ? text : null;
  }

  /** The processes that this list leaves. */
  get chosen(): Process[] {
    const holds = listed(this.ranks ?? "");

    return holds ? this.processes.filter(({ rank }) => rank !== null && holds(rank)) : this.processes;
  }

  get finding(): Finding | null {
    return this.report?.findings[this.context.url.number("finding") ?? -1] ?? null;
  }

  /** The chosen finding's ranks, unless that is all of them. */
  get flagged(): ReadonlySet<number | null> {
    const { finding } = this;
    const fits = finding?.launch === this.outline.launch && finding.ranks.length < this.processes.length;

    return new Set(fits ? finding.ranks : []);
  }

  /** The trace's span, or else the launch's. */
  get whole(): Span {
    const { trace, launch, to } = this.outline;
    const { start, end } = trace ?? this.job.launches.find((each) => each.launch === launch) ?? this.job;

    return this.relative(start, Math.max(end ?? to, start + 1e-6));
  }

  /** How far the window may move. */
  get bounds(): Span {
    const [from, to] = this.whole;

    return [Math.min(0, from), Math.max(to, (this.job.end ?? 0) - this.job.start)];
  }

  get window(): Span {
    const { url } = this.context;
    const [from, to] = [url.number("from"), url.number("to")];
    const { finding, whole } = this;

    if (from !== null && to !== null && from < to) return within([from, Math.max(to, from + SPAN_LEAST)], this.bounds);
    if (!finding) return whole;
    const [start, end] = this.relative(finding.from, finding.to);
    const margin = Math.max((end - start) * FINDING_MARGIN, (FINDING_SPAN_LEAST - (end - start)) / 2);

    return within([start - margin, end + margin], this.bounds);
  }

  set window(span: Span) {
    const [from, to] = within(span, this.bounds);
    const precision = (to - from) / 1e4;

    this.context.url.glide({ from: seconds(from, precision), to: seconds(to, precision) });
    this.change();
  }

  relative(from: number, to: number): Span {
    return [from - this.clock.origin, to - this.clock.origin];
  }
}
