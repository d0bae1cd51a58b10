// The Jobs view: search, filters, and a table with each job's findings.
import type { Job, Parameters } from "../shared/api";
import { type Child, fill, h } from "../shared/dom";
import { dateTime, duration, plural } from "../shared/format";
import { empty, loading } from "../shared/states";
import { type Column, Table } from "../shared/table";
import { link } from "../shared/url";
import { type Context, setTitle } from "../shared/view";
import { Refresher } from "./collector";
import { choice, moment, search } from "./controls";

const JOBS_AT_ONCE = 1000;
const REFRESH = 15;
const TYPING_PAUSE_MS = 200;
const FILTERS = ["search", "user", "node", "state", "finding", "from", "to"];
/** build.js takes them from lib/analysis/finding-list.h. */
declare const FINDING_KINDS: string[];
const FATAL_KINDS = ["hang", "crash", "mpi_error"];

interface ListedJob extends Job {
  findings: { kind: string; summary: string }[] | null;
  seconds_lost: number | null;
  waste: number | null;
}

const lengthOf = (job: Job) => Math.max(0, (job.end ?? Date.now() / 1000) - job.start);

function findingsOf({ findings, end, key }: ListedJob): Child {
  if (end === null) return h("span", { class: "badge good" }, "running");
  // A run folder keeps none, and a collector only a while after the end. The job's own view always has them.
  if (!findings) return h("a", { href: link("job", key) }, "see the job");
  if (findings.length === 0) return h("span", { class: "muted" }, "none");
  return findings.map(({ kind, summary }) =>
    h("span", { class: `badge ${FATAL_KINDS.includes(kind) ? "bad" : "warn"}`, title: summary }, kind.replace("_", " ")),
  );
}

function seconds(key: string, title: string, help: string, value: (job: ListedJob) => number | null): Column<ListedJob> {
  return { key, title, help, numeric: true, value, show: (job) => (value(job) ? duration(value(job)) : null) };
}

const COLUMNS: Column<ListedJob>[] = [
  { key: "id", title: "Job", value: (job) => job.id, show: (job) => h("a", { href: link("job", job.key) }, job.id) },
  { key: "name", title: "Name", value: (job) => job.name },
  { key: "user", title: "User", value: (job) => job.user },
  { key: "account", title: "Account", value: (job) => job.account },
  { key: "nodes", title: "Nodes", numeric: true, value: (job) => job.nodes.length },
  { key: "start", title: "Start", numeric: true, value: (job) => job.start, show: (job) => dateTime(job.start) },
  seconds("length", "Ran for", "From its start to its end, or to now", lengthOf),
  seconds("lost", "Lost", "Time that its findings cost it", (job) => job.seconds_lost),
  seconds("waste", "CPU wasted", "CPU time that it was given, and lost or left idle", (job) => job.waste),
  {
    key: "findings",
    title: "Findings",
    value: (job) => job.findings?.[0]?.kind ?? null,
    show: findingsOf,
  },
];

export function jobsView({ api, root, url, signal }: Context): Promise<void> {
  const table = new Table(COLUMNS, url, "-start");
  const note = h("div", { class: "caption" }, loading("jobs"));
  let pages = 1;
  let typing = 0;

  // The collector finds the first jobs in three orders. Any other orders those that were loaded.
  const order = () => /^-(lost|waste)$/.exec(url.get("sort") ?? "")?.[1];

  const show = (jobs: ListedJob[], more: boolean) => {
    const onclick = () => {
      pages++;
      refresher.start();
    };

    table.set(jobs);
    table.element.hidden = jobs.length === 0;
    if (more)
      fill(note, `The ${order() ? "costliest" : "newest"} ${plural(jobs.length, "job")}. `, h("button", { onclick }, "Load more"));
    else if (jobs.length > 0) fill(note, plural(jobs.length, "job"));
    else if (FILTERS.some((name) => url.get(name) !== null))
      fill(note, empty("No job matches", "Widen the filters, or ", h("a", { href: link("jobs") }, "clear them"), "."));
    else
      fill(note, empty("No jobs yet", "Your jobs appear here once they start on a node that runs ", h("code", {}, "rankmond"), "."));
  };

  const refresher = new Refresher(signal, async (round) => {
    const filters: Parameters = Object.fromEntries(FILTERS.map((name) => [name, url.get(name)]));
    const jobs: ListedJob[] = [];
    let cursor: string | null = null;

    for (let page = 0; page < pages && (page === 0 || cursor); page++) {
      const parameters: Parameters = { ...filters, sort: order(), limit: JOBS_AT_ONCE, cursor };
      const answer = await api.get<{ jobs: ListedJob[]; next: string | null }>("jobs", parameters, round).catch((error: unknown) => {
        if (!round.aborted && table.element.hidden) fill(note);
        throw error;
      });

      jobs.push(...answer.jobs);
      cursor = answer.next;
    }
    show(jobs, cursor !== null);
    return REFRESH;
  });

  const changed = () => {
    pages = 1;
    table.element.hidden = true;
    fill(note, loading("jobs"));
    refresher.start();
  };
  const typed = () => {
    clearTimeout(typing);
    typing = setTimeout(changed, TYPING_PAUSE_MS);
  };
  const bound = (name: string, label: string) => {
    const chosen = (value: number | null) => {
      url.set({ [name]: value });
      changed();
    };

    return h("label", {}, label, moment(name, url.number(name), chosen));
  };
  const kinds = FINDING_KINDS.map((kind) => [kind, kind.replace("_", " ")] as const);

  table.onSort = () => refresher.start();
  setTitle("Jobs");
  fill(
    root,
    h(
      "div",
      { class: "stack jobs" },
      h("h1", {}, "Jobs"),
      h(
        "section",
        { class: "card" },
        h(
          "header",
          {},
          search(url, "search", "Id, name, user or account", typed),
          search(url, "user", "User", typed),
          search(url, "node", "Node", typed),
          choice(url, "state", "State", [["", "all"], ["running", "running"], ["ended", "ended"]], changed),
          choice(url, "finding", "Finding", [["", "all jobs"], ["any", "any"], ["none", "none"], ...kinds], changed),
          h("div", { class: "row" }, bound("from", "Ran from"), bound("to", "to")),
        ),
        refresher.element,
        table.element,
        note,
      ),
    ),
  );
  changed();
  return Promise.resolve();
}
