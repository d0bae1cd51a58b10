// A node as the API describes it, and what can be wrong with one.
import { h } from "../shared/dom";
import { dateTime, quantity } from "../shared/format";

// As for `rankmon doctor`.
const CLOCK_OFFSET_NOTICEABLE = 0.01;

export interface ClusterNode {
  name: string;
  up: boolean;
  first_seen: number | null;
  last_seen: number | null;
  interval: number | null;
  cpus: number;
  version: string;
  clock_offset: number | null;
  clock_error: number | null;
  sources: { name: string; state: string; reason: string | null }[];
}

/** The worst first. Each has a shape as well as a colour. */
export const TROUBLES = {
  down: { title: "down", sign: "✕", tone: "bad" },
  source: { title: "failing source", sign: "▲", tone: "warn" },
  clock: { title: "clock off", sign: "●", tone: "warn" },
} as const;

export type TroubleKind = keyof typeof TROUBLES;

export interface Trouble {
  kind: TroubleKind;
  text: string;
}

/** In a `recorded` store, such as a run folder's, no node is up and none is missed. */
export function troublesOf(node: ClusterNode, recorded: boolean): Trouble[] {
  const offset = node.clock_offset ?? 0;

  if (!node.up && !recorded)
    return [{ kind: "down", text: `No samples since ${dateTime(node.last_seen)}; check rankmond there.` }];
  const troubles = node.sources
    .filter(({ state }) => state === "failing")
    .map(({ name, reason }): Trouble => ({ kind: "source", text: `${name}: ${reason ?? "failing"}` }));

  if (Math.abs(offset) - (node.clock_error ?? 0) > CLOCK_OFFSET_NOTICEABLE)
    troubles.push({
      kind: "clock",
      text: `Its clock differs from the collector's by ${quantity(Math.abs(offset), "s")}; synchronise them.`,
    });
  return troubles;
}

export function troubleBadge(kind: TroubleKind, text: string = TROUBLES[kind].title): HTMLElement {
  return h("span", { class: `badge ${TROUBLES[kind].tone}` }, `${TROUBLES[kind].sign} ${text}`);
}

/** From the first sample of any of these nodes to the last. */
export function spanOf(nodes: readonly ClusterNode[]): [number, number] {
  const first = nodes.reduce((least, node) => Math.min(least, node.first_seen ?? Infinity), Infinity);
  const last = nodes.reduce((most, node) => Math.max(most, node.last_seen ?? 0), 0);

  return [Math.min(first, last - 1), last];
}
