// Asks for one value of a track on every node, and for the track's course over all of them.
import { type Api, ApiError, getAll, type Parameters, type Series, type Track } from "../shared/api";
import type { Line } from "../shared/chart";
import { count } from "../shared/format";
import type { ClusterNode } from "./nodes";
import { type Period, stepOf } from "./period";

export const COURSE_POINTS = 300;
const POINTS_A_NODE = 8;
// A node that is up but further behind the others than this shows no value.
const LAG_MOST = 60;
const NODES_AT_ONCE = 500;
// Proxies commonly take a request line of 8 KiB.
const LIST_LENGTH_MOST = 6000;
const ENCODED_COMMA = "%2C";
const COURSE_NODES_MOST = 1000;
const THINNING = 4;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
const TOO_LARGE = ["too_much_work", "too_many_series"];

/** The scope in which a track is asked for. A node's value is the sum of those below the node. */
export function scopeOf(track: Track): string {
  return ["node", "device", "rank", "thread"].find((scope) => track.scopes.includes(scope)) ?? "job";
}

export function longestInterval(nodes: readonly ClusterNode[]): number {
  return nodes.reduce((most, node) => Math.max(most, node.interval ?? 0), 0) || 1;
}

function selection(track: Track): Parameters {
  const scope = scopeOf(track);

  return { track: track.name, scope, ...(scope !== "node" && { reduce: track.unit === "s" ? "max" : "sum", by: "node" }) };
}

/** Up to each node's latest sample, or around the chosen moment, or else all of the period. */
function windowOf(period: Period, nodes: readonly ClusterNode[]): [number, number] {
  const up = nodes.filter((node) => node.up && node.last_seen);
  const interval = longestInterval(up.length ? up : nodes);
  const newest = nodes.reduce((most, node) => Math.max(most, node.last_seen ?? 0), 2 * LAG_MOST);
  const oldest = up.reduce((least, node) => Math.min(least, node.last_seen ?? least), newest);

  if (period.at !== null) return [period.at - interval, period.at + interval];
  return period.window ?? [Math.max(oldest, newest - LAG_MOST - interval) - 2 * interval, newest + 0.001];
}

/** The nodes' names, in lists that each fit a URL and make a query of modest size. */
function listsOf(nodes: readonly ClusterNode[]): string[][] {
  const lists: string[][] = [];
  let length = 0;

  for (const { name } of nodes) {
    const last = lists.at(-1);

    length += name.length + ENCODED_COMMA.length;
    if (last && last.length < NODES_AT_ONCE && length <= LIST_LENGTH_MOST) {
      last.push(name);
    } else {
      lists.push([name]);
      length = name.length;
    }
  }
  return lists;
}

/** The first and the last step may lie mostly outside the window, and then count for little. */
function meanOf({ start, t, v }: Series, [from, to]: [number, number]): number {
  let [sum, seconds] = [0, 0];

  v.forEach((value, i) => {
    const inside = Math.min(t[i] ?? to, to) - Math.max(t[i - 1] ?? start ?? from, from);

    if (value === null || inside <= 0) return;
    sum += value * inside;
    seconds += inside;
  });
  return sum / seconds;
}

/** By event ("" for a track without events), then by node. */
export type Values = Map<string, Map<string, number>>;

/**
 * One query of a large cluster would hold the collector for seconds, or have more series than it allows.
 * `progress` gets the values so far before each further one.
 */
export async function askValues(
  api: Api,
  track: Track,
  period: Period,
  nodes: readonly ClusterNode[],
  signal: AbortSignal,
  progress: (values: Values) => void,
): Promise<Values> {
  const [from, to] = windowOf(period, nodes);
  const parameters = { ...selection(track), from, to, step: stepOf((to - from) / POINTS_A_NODE) };
  const byEvent: Values = new Map();
  const lists = listsOf(nodes);

  for (const list of lists) {
    const some = { ...parameters, node: lists.length > 1 ? list.join() : null };

    if (byEvent.size > 0) progress(byEvent);
    for (const series of await getAll<Series>(api, "query", "series", some, signal)) {
      const { node = "", event = "" } = series.labels;
      const value = period.window ? meanOf(series, [from, to]) : series.v.filter((each) => each !== null).at(-1);

      if (value === undefined || Number.isNaN(value)) continue;
      byEvent.set(event, (byEvent.get(event) ?? new Map<string, number>()).set(node, value));
    }
  }
  return byEvent;
}

interface Course {
  lines: Line[];
  from: number;
  to: number;
}

/** The mean and the highest of all nodes; of a large cluster, or if that is refused, only the mean of some. */
export async function askCourse(
  api: Api,
  track: Track,
  event: string | null,
  window: Parameters,
  nodes: readonly ClusterNode[],
  signal: AbortSignal,
): Promise<Course> {
  const scope = scopeOf(track);
  const ask = async (reduce: string, label: string, node?: string): Promise<Course> => {
    const parameters = { track: track.name, scope, reduce, node, ...window };
    const { series, from, to } = await api.get<{ series: Series[]; from: number; to: number }>("query", parameters, signal);
    const chosen = series.filter(({ labels }) => event === null || labels.event === event).slice(0, 1);

    return { lines: chosen.map((each) => ({ ...each, label })), from, to };
  };
  const askOfAll = async () => {
    const mean = await ask("mean", `mean ${scope}`);

    return { ...mean, lines: [...mean.lines, ...(await ask("max", `highest ${scope}`)).lines] };
  };
  const askOfSome = (stride: number) => {
    // A fixed stride could meet the same place in every rack.
    const some = nodes.filter((_, i) => (i * GOLDEN_RATIO) % 1 < 1 / stride).map(({ name }) => name);

    return ask("mean", `mean ${scope}, in a sample of ${count(some.length)} of the ${count(nodes.length)} nodes`, some.join());
  };

  for (let stride = nodes.length > COURSE_NODES_MOST ? listsOf(nodes).length : 1; ; stride *= THINNING) {
    try {
      return await (stride === 1 ? askOfAll() : askOfSome(Math.max(stride, listsOf(nodes).length)));
    } catch (error) {
      if (!(error instanceof ApiError && TOO_LARGE.includes(error.code)) || stride >= nodes.length) throw error;
    }
  }
}
