// The tabs that are tables: the routine profile, and each rank's account.
import { type Child, h } from "../shared/dom";
import { count, duration, quantity } from "../shared/format";
import { empty } from "../shared/states";
import { type Column, Table } from "../shared/table";
import { swatch } from "../shared/tooltip";
import { link } from "../shared/url";
import type { Profile, ProfiledRoutine, RankAccount, Report } from "./answers";
import { listed } from "./numbers";
import type { Scene } from "./scene";

/** A column of numbers. The downloads take its key as their heading, and its plain value. */
export function figures<Row>(
  key: string,
  title: string,
  unit: string,
  value: (row: Row) => number | null | undefined,
  help?: string,
): Column<Row> {
  const show = (row: Row) => {
    const figure = value(row) ?? null;

    if (figure === null) return null;
    return unit === "s" ? duration(figure) : unit ? quantity(figure, unit) : count(figure);
  };

  return { key, title, help, numeric: true, value: (row) => value(row) ?? null, show };
}

export function table<Row>(
  scene: Scene,
  columns: Column<Row>[],
  rows: Row[],
  order: string,
  parameter: string,
): HTMLElement {
  const made = new Table(columns, scene.context.url, order, parameter);

  made.set(rows);
  return made.element;
}

function meter(share: number | null | undefined, background: string): Child {
  if (typeof share !== "number") return null;
  return [
    h("span", { class: "meter" }, h("i", { style: { width: `${100 * share}%`, background } })),
    h("span", { class: "share" }, `${(100 * share).toFixed(1)} %`),
  ];
}

export function routineColumns(scene: Scene, { routines }: Profile): Column<ProfiledRoutine>[] {
  type Row = ProfiledRoutine;
  const extreme = (end: "min" | "max", title: string): Column<Row> => ({
    ...figures(
      `rank_${end}`,
      title,
      "s",
      (row: Row) => row.spread?.exclusive[end],
      "One rank's exclusive time, and which rank that is",
    ),
    show: ({ spread }) =>
      spread && [
        duration(spread.exclusive[end]),
        h("span", { class: "muted rank" }, `rank ${spread.exclusive[`${end}_rank`]}`),
      ],
  });
  const name = (row: Row) =>
    h(
      "a",
      { href: scene.context.url.link({ tab: null, routine: row.name, colour: null }), title: row.name },
      swatch(scene.palette.of(row.name)),
      row.name,
    );

  return [
    { key: "name", title: "Routine", value: (row) => row.name, show: name },
    {
      ...figures(
        "share",
        "Share of traced",
        "",
        (row: Row) => row.exclusive?.share,
        "Of the time in all traced calls; for a sampled routine, of all samples",
      ),
      show: (row) => meter(row.exclusive?.share, scene.palette.of(row.name)),
    },
    figures(
      "exclusive",
      "Exclusive",
      "s",
      (row) => row.exclusive?.total,
      "Less the routines that it calls, over all ranks",
    ),
    figures(
      "inclusive",
      "Inclusive",
      "s",
      (row) => row.inclusive?.total,
      "With the routines that it calls, over all ranks",
    ),
    ...(routines.some((row) => row.cpu_exclusive)
      ? [figures("cpu", "CPU", "s", (row: Row) => row.cpu_exclusive?.total, "Exclusive CPU time")]
      : []),
    {
      ...figures("calls", "Calls", "", (row: Row) => row.calls),
      show: ({ calls }) => (calls === null ? h("span", { class: "muted" }, "sampled") : count(calls)),
    },
    figures("call_min", "Shortest call", "s", (row) => row.inclusive?.min),
    figures("call_mean", "Mean call", "s", (row) => row.inclusive?.mean),
    figures("call_max", "Longest call", "s", (row) => row.inclusive?.max),
    extreme("min", "Least in a rank"),
    extreme("max", "Most in a rank"),
  ];
}

export function profileTab(scene: Scene, profile: Profile): Child {
  if (profile.routines.length === 0)
    return empty(
      "No routines",
      "The trace has no calls. Run the job with ",
      h("code", {}, "rankmon run --sample"),
      " to see where it computes.",
    );
  return table(scene, routineColumns(scene, profile), profile.routines, "-exclusive", "sort");
}

export function rankColumns(scene: Scene): Column<RankAccount>[] {
  const { api, url } = scene.context;

  return [
    {
      key: "rank",
      title: "Rank",
      value: (row) => row.rank,
      show: ({ rank }) => h("a", { href: url.link({ tab: null, ranks: rank }) }, rank),
    },
    {
      key: "node",
      title: "Node",
      value: (row) => row.node,
      show: ({ node }) => (api.offline ? node : h("a", { href: link("node", node) }, node)),
    },
    figures("wall", "Wall time", "s", (row) => row.wall),
    figures("mpi", "In MPI", "s", (row) => row.mpi),
    figures("running", "Running", "s", (row) => row.running),
    figures("runq_wait", "Waiting for a CPU", "s", (row) => row.runq_wait),
    figures("blocked", "Blocked", "s", (row) => row.blocked),
    figures("asleep", "Asleep", "s", (row) => row.asleep),
    figures("caused_wait", "Made others wait", "s", (row) => row.caused_wait),
    figures("rss_max", "Peak memory", "B", (row) => row.rss_max),
  ];
}

export function chosenAccounts(scene: Scene, report: Report): RankAccount[] {
  const holds = listed(scene.ranks ?? "");

  return report.ranks.filter(({ launch, rank }) => launch === scene.outline.launch && (holds?.(rank) ?? true));
}

export function ranksTab(scene: Scene, report: Report): Child {
  const accounts = chosenAccounts(scene, report);

  if (accounts.length === 0)
    return empty(
      "No ranks",
      scene.ranks ? "Type other ranks, or clear the field to see all." : "No daemon has seen a rank of this job.",
    );
  return table(scene, rankColumns(scene), accounts, "rank", "sort_ranks");
}
