// Answers the view's requests from the data in report.html, which cli/html-data.h gathers.
import { type Api, ApiError, type Parameters, type Series, type Track } from "../shared/api";
import type { JobDetail, Profile, Report, Thread, Timeline } from "./answers";
import { listed } from "./numbers";

interface Refusal {
  refused: string;
}

export interface FileData {
  made: number;
  launch: number | null;
  job: JobDetail;
  report: Report | Refusal;
  profile?: Profile | Refusal;
  tracks: Track[];
  series: Record<string, Record<string, Series[]>>;
  /** Its threads have no runs: each level has a row for each, from the start of the trace. */
  timeline?: Timeline;
  levels?: { step: number; runs: number[][] }[];
  /** What was cut to bound the file. */
  partial: Record<string, boolean>;
}

/** The runs of the cells from `first` to before `end`. */
function cut(runs: number[], first: number, end: number): number[] {
  const kept: number[] = [];

  for (let i = 0, cell = 0; i < runs.length && cell < end; i += 2) {
    const from = Math.max(cell, first);

    cell += runs[i] ?? 0;
    if (cell > from) kept.push(Math.min(cell, end) - from, runs[i + 1] ?? 0);
  }
  return kept;
}

function unlessRefused<Answer extends object>(answer: Answer | Refusal | undefined): Answer {
  if (!answer || "refused" in answer)
    throw new ApiError(400, "not_in_file", answer?.refused ?? "this file does not hold that");
  return answer;
}

export class FileApi implements Api {
  readonly offline = true;

  constructor(private readonly data: FileData) {
    const held = new Map<number, number>();
    let main = 0;

    // Only the threads that the file holds can be unfolded.
    for (const { thread, main: first } of data.timeline?.threads ?? []) {
      main = first ? thread : main;
      held.set(main, (held.get(main) ?? 0) + 1);
    }
    for (const thread of data.timeline?.threads ?? []) thread.process_threads = held.get(thread.thread) ?? 1;
  }

  get<Answer>(route: string, parameters: Parameters = {}): Promise<Answer> {
    return new Promise((resolve) => resolve(this.answer(route, parameters) as Answer));
  }

  private answer(route: string, parameters: Parameters): unknown {
    const { data } = this;

    if (route === "tracks") return { tracks: data.tracks };
    switch (route.split("/")[2]) {
      case "traces":
        return { traces: data.timeline?.trace ? [data.timeline.trace] : [] };
      case "report":
        return unlessRefused(data.report);
      case "profile":
        return unlessRefused(data.profile);
      case "timeline":
        return {
          ...this.picture(parameters),
          to: data.job.end ?? data.made,
          series_step: null, // A file has one step for all windows.
          series: this.series(parameters),
        };
      default:
        return data.job;
    }
  }

  private series({ track, reduce, ranks }: Parameters): Series[] {
    const holds = listed(String(ranks ?? ""));
    const all = this.data.series[track ?? ""]?.[reduce ?? "each"] ?? [];

    return all.filter(({ labels: { rank } }) => rank === undefined || (holds?.(rank) ?? true));
  }

  private picture({
    from,
    to,
    width,
    threads: which,
    ranks,
    messages: most,
  }: Parameters): Omit<Timeline, "to" | "series_step" | "series"> {
    const { timeline, levels = [], launch } = this.data;
    const finest = levels.at(-1);

    if (!timeline?.trace || !finest)
      return { start_ns: "0", step: 1, cells: 0, launch, trace: null, threads: [], routines: [], messages: [] };
    const zero = BigInt(timeline.start_ns);
    const after = (unix: string | number) => Number(BigInt(String(unix).replace(".", "")) - zero) / 1e9;
    const [start, end] = from && to ? [after(from), after(to)] : [0, timeline.cells * timeline.step];
    const { step, runs } = levels.find((level) => level.step <= (2 * (end - start)) / Number(width)) ?? finest;
    const [first, last] = [Math.max(0, Math.floor(start / step)), Math.max(0, Math.ceil(end / step))];
    const [inList, inRanks] = [listed(String(which)), listed(String(ranks ?? ""))];
    const isShown = ({ thread, main, rank }: Thread) =>
      (which === "all" || (which === "main" ? main : inList?.(thread))) && (inRanks?.(rank ?? -1) ?? true);
    const threads = timeline.threads.flatMap((thread, i) =>
      isShown(thread) ? [{ ...thread, runs: cut(runs[i] ?? [], first, last) }] : [],
    );
    const shown = new Set(threads.map(({ thread }) => thread));
    const isSeen = (thread: number, time: number) => shown.has(thread) && time >= start && time < end;
    const messages = (timeline.messages ?? [])
      .filter((each) => isSeen(each.sender_thread, each.sent) || isSeen(each.receiver_thread, each.received))
      .map((each) => ({ ...each, sent: each.sent - first * step, received: each.received - first * step }));
    const uses = new Map<number | undefined, number>();

    for (const { runs: own } of threads) {
      for (let i = 0; i < own.length; i += 2) uses.set(own[i + 1], (uses.get(own[i + 1]) ?? 0) + (own[i] ?? 0));
    }
    return {
      ...timeline,
      start_ns: String(zero + BigInt(first) * BigInt(Math.round(step * 1e9))),
      step,
      cells: last - first,
      threads,
      routines: timeline.routines
        .map((each) => ({ ...each, cells: uses.get(each.state) ?? 0 }))
        .filter(({ cells }) => cells > 0),
      messages: messages.length > Number(most) ? null : messages,
    };
  }
}
