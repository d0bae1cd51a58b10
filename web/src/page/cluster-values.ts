// Asks for one value of a track on every node, and for the track's course over all of them.
import { type Api, getAll, type Parameters, type Series, type Track } from "../shared/api";
import type { Line } from "../shared/chart";
import type { ClusterNode } from "./nodes";
import { type Period, stepOf } from "./period";

export const COURSE_POINTS = 300;
const POINTS_A_NODE = 8;
// A node that is up but further behind the others than this shows no value.
const LAG_MOST = 60;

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

/** By event ("" for a track without events), then by node. */
export async function askValues(
  api: Api,
  track: Track,
  period: Period,
  nodes: readonly ClusterNode[],
  signal: AbortSignal,
): Promise<Map<string, Map<string, number>>> {
  const [from, to] = windowOf(period, nodes);
  const step = stepOf((to - from) / POINTS_A_NODE);
  const byEvent = new Map<string, Map<string, number>>();

  for (const series of await getAll<Series>(api, "query", "series", { ...selection(track), from, to, step }, signal)) {
    const { node = "", event = "" } = series.labels;
    const known = series.v.filter((value) => value !== null);
    const value = period.window ? known.reduce((sum, each) => sum + each, 0) / known.length : known.at(-1);

    if (value === undefined || Number.isNaN(value)) continue;
    byEvent.set(event, (byEvent.get(event) ?? new Map<string, number>()).set(node, value));
  }
  return byEvent;
}

export async function askCourse(
  api: Api,
  track: Track,
  event: string | null,
  window: Parameters,
  signal: AbortSignal,
): Promise<{ lines: Line[]; from: number; to: number }> {
  const scope = scopeOf(track);
  const ask = (reduce: string) =>
    api.get<{ series: Series[]; from: number; to: number }>("query", { track: track.name, scope, reduce, ...window }, signal);
  const [mean, highest] = await Promise.all([ask("mean"), ask("max")]);
  const line = ({ series }: typeof mean, label: string) =>
    series.filter(({ labels }) => event === null || labels.event === event).slice(0, 1).map((each) => ({ ...each, label }));

  return { lines: [...line(mean, `mean ${scope}`), ...line(highest, `highest ${scope}`)], from: mean.from, to: mean.to };
}
