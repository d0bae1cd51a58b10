// The table of a node's processes, LWPs and kernel threads, now or at the chosen time.
import type { Parameters } from "../shared/api";
import { fill, h } from "../shared/dom";
import { NONE, plural, quantity } from "../shared/format";
import { empty, loading } from "../shared/states";
import { type Column, Table } from "../shared/table";
import { link } from "../shared/url";
import type { Context } from "../shared/view";
import { Refresher } from "./collector";
import { choice, matches, search } from "./controls";
import type { ClusterNode } from "./nodes";
import type { Period } from "./period";

const TASKS_MOST = 10_000;
const REFRESH_LEAST = 2;

interface Task {
  pid: number;
  tid: number;
  name: string | null;
  user: string | null;
  kind: "process" | "lwp" | "kthread";
  role: string | null;
  family: string | null;
  job: string | null;
  job_key: string | null;
  rank: number | null;
  state: string | null;
  last_cpu: number | null;
  affinity: string | null;
  rss: number | null;
  cpu_percent: number | null;
  sys_percent: number | null;
  runq_wait_percent: number | null;
}

interface Answer {
  tasks: Task[];
  other_cpu_percent: number | null;
  next: string | null;
}

const KINDS = { process: "process", lwp: "LWP", kthread: "kernel" };

function percent(key: string, title: string, help: string, value: (task: Task) => number | null): Column<Task> {
  return { key, title, help, numeric: true, value, show: (task) => value(task)?.toFixed(1) };
}

const COLUMNS: Column<Task>[] = [
  {
    key: "name",
    title: "Name",
    value: (task) => task.name,
    show: (task) => task.name ?? h("span", { class: "muted" }, "another user's"),
  },
  {
    key: "kind",
    title: "Kind",
    value: (task) => task.kind,
    show: ({ kind }) => h("span", { class: kind === "kthread" ? "badge good" : "muted" }, KINDS[kind]),
  },
  { key: "role", title: "Role", value: (task) => (task.family ?? task.role)?.replace("_", " ") ?? null },
  { key: "user", title: "User", value: (task) => task.user },
  {
    key: "job",
    title: "Job",
    value: (task) => task.job,
    show: (task) => task.job_key && h("a", { href: link("job", task.job_key) }, task.job),
  },
  { key: "rank", title: "Rank", numeric: true, value: (task) => task.rank },
  { key: "pid", title: "PID", numeric: true, value: (task) => task.pid },
  { key: "tid", title: "TID", numeric: true, value: (task) => task.tid },
  { key: "state", title: "State", help: "R runs, S sleeps, D waits for I/O", value: (task) => task.state },
  { key: "on", title: "On CPU", help: "Where it last ran", numeric: true, value: (task) => task.last_cpu },
  { key: "affinity", title: "Allowed", help: "The CPUs that it may run on", value: (task) => task.affinity },
  percent("cpu", "CPU %", "Of one CPU", (task) => task.cpu_percent),
  percent("sys", "System %", "The part in the kernel", (task) => task.sys_percent),
  percent("wait", "Waiting %", "Runnable, but waiting for a CPU", (task) => task.runq_wait_percent),
  {
    key: "rss",
    title: "Memory",
    numeric: true,
    value: (task) => task.rss,
    show: (task) => task.rss && quantity(task.rss, "B"),
  },
];

export class NodeTasks {
  readonly element: HTMLElement;
  readonly refresher: Refresher;
  private readonly table: Table<Task>;
  private readonly when = h("span", { class: "muted" });
  private readonly note = h("div", { class: "caption" }, loading("tasks"));
  private answer: Answer | null = null;

  constructor(
    private readonly context: Context,
    private readonly node: ClusterNode,
    private readonly period: Period,
  ) {
    const { url, signal } = context;
    const show = () => this.show();
    const kinds = [["", "all"], ["process", "processes"], ["lwp", "LWPs"], ["kthread", "kernel threads"]] as const;

    this.table = new Table(COLUMNS, url, "-cpu");
    this.refresher = new Refresher(signal, (round) => this.update(round));
    this.element = h(
      "section",
      { class: "card tasks" },
      h(
        "header",
        {},
        h("h2", {}, "Tasks"),
        this.when,
        h("span", { class: "spacer" }),
        choice(url, "kind", "Kind", kinds, show),
        search(url, "find", "Name, user, job or PID", show),
      ),
      this.refresher.element,
      this.table.element,
      this.note,
    );
  }

  private async update(signal: AbortSignal): Promise<number | null> {
    const { at, window } = this.period;
    const interval = this.node.interval ?? 1;
    const [from, to] = at === null ? (window ?? []) : [at - interval, at + interval];
    const parameters: Parameters = { from, to, limit: TASKS_MOST };

    this.answer = await this.context.api.get(`nodes/${encodeURIComponent(this.node.name)}/tasks`, parameters, signal);
    fill(this.when, window || this.node.up ? this.period.describe() : "when it last reported");
    this.show();
    return window ? null : Math.max(REFRESH_LEAST, interval);
  }

  private show(): void {
    if (!this.answer) return;
    const { url } = this.context;
    const { tasks, other_cpu_percent: other, next } = this.answer;
    const shown = tasks.filter(
      (task) =>
        task.kind === (url.get("kind") ?? task.kind) && matches(url.get("find"), task.name, task.user, task.job, task.pid, task.tid),
    );

    this.table.set(shown);
    this.table.element.hidden = shown.length === 0;
    if (tasks.length === 0 && other === null)
      fill(this.note, empty("No tasks were sampled then", "Choose another moment, or give rankmond its tasks source."));
    else if (shown.length === 0 && tasks.length > 0)
      fill(this.note, empty("No task matches", "Shorten the search, or show all kinds."));
    else
      fill(
        this.note,
        `${next ? "The busiest " : ""}${plural(shown.length, "task")}. `,
        `Those too idle to be listed used ${other?.toFixed(1) ?? NONE} % of one CPU.`,
      );
  }
}
