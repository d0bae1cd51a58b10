// The answers of a job's routes, as far as the view reads them. docs/api.md describes them.
import type { Job, Series } from "../shared/api";

export interface Launch {
  launch: number;
  name: string;
  size: number;
  start: number;
  end: number | null;
}

export interface JobDetail extends Job {
  launches: Launch[];
  ranks: { launch: number; rank: number; node: string; pid: number; name: string }[];
}

export interface Trace {
  id: string;
  name: string;
  launch: number | null;
  start: number;
  end: number;
  threads: number;
  events: number;
}

export interface Thread {
  thread: number;
  name: string;
  rank: number | null;
  process: string;
  process_threads: number;
  node: string | null;
  pid: number | null;
  tid: number | null;
  main: boolean;
  start: number;
  end: number;
  /** Pairs of a number of cells and their state. A file gives these, and a collector the text. */
  runs?: number[];
  runs_text?: string;
}

export interface Routine {
  state: number;
  name: string;
  mpi: boolean;
  cells: number;
}

export interface Message {
  sender: number | null;
  receiver: number | null;
  sender_thread: number;
  receiver_thread: number;
  sent: number;
  received: number;
  bytes: number;
  tag: number;
}

export interface Timeline {
  to: number;
  start_ns: string;
  step: number;
  cells: number;
  launch: number | null;
  trace: Trace | null;
  threads: Thread[];
  routines: Routine[];
  messages: Message[] | null;
  series_step: number | null;
  series: Series[];
}

export interface Finding {
  kind: string;
  launch: number | null;
  ranks: number[];
  nodes: string[];
  from: number;
  to: number;
  seconds_lost: number;
  signature: string | null;
  summary: string;
  advice: string;
  evidence: { text: string; track: string | null }[];
  calls?:
    { ranks: number[]; call: string; function: string | null; file?: string | null; line?: number | null }[] | null;
}

export interface RankAccount {
  launch: number;
  rank: number;
  node: string;
  wall: number;
  mpi: number | null;
  running: number | null;
  runq_wait: number | null;
  blocked: number | null;
  asleep: number | null;
  caused_wait: number | null;
  rss_max: number | null;
}

export interface Report {
  account: { cpus: { used: number | null }; memory: { peak: number | null } };
  launches: {
    launch: number;
    load_balance: number | null;
    communication_efficiency: number | null;
    parallel_efficiency: number | null;
  }[];
  ranks: RankAccount[];
  findings: Finding[];
  notes: { code: string; text: string }[];
}

interface Times {
  total: number;
  share: number | null;
  min: number | null;
  max: number | null;
  mean: number | null;
}

export interface ProfiledRoutine {
  name: string;
  calls: number | null;
  exclusive: Times | null;
  inclusive: Times | null;
  cpu_exclusive: Times | null;
  spread: { exclusive: { min: number; min_rank: number; max: number; max_rank: number } } | null;
}

/** Its figures include all that it calls. Callers come first. */
export interface CallPath {
  parent: number | null;
  name: string;
  time: number;
  cpu_time: number;
  samples: number;
}

export interface Pair {
  from: number | null;
  to: number | null;
  count: number;
  bytes: number;
}

export interface Profile {
  ranks: number;
  routines: ProfiledRoutine[];
  paths: CallPath[];
  messages: Pair[];
  message_sizes: { min: number; max: number; count: number; bytes: number }[];
  collectives: { operation: string; count: number; sent_bytes: number; time: number }[];
}
