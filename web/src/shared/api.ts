// What a view may ask of the collector, or of a file that stands in for it.

/** A parameter that is null or undefined is left out. */
export type Parameters = Record<string, string | number | null | undefined>;

export interface Api {
  /** The answers come from report.html itself, so there are no other views to link to. */
  readonly offline: boolean;
  /** `route` follows /api/v1/, as in `jobs/${encodeURIComponent(key)}`. Rejects with an ApiError. */
  get<Answer>(route: string, parameters?: Parameters, signal?: AbortSignal): Promise<Answer>;
}

/** The API's error. `status` is 0 if there was no answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const PAGE_MOST = 10_000;

/** All pages of the list `name`. */
export async function getAll<Item>(
  api: Api,
  route: string,
  name: string,
  parameters: Parameters = {},
  signal?: AbortSignal,
): Promise<Item[]> {
  type Page = Record<string, Item[]> & { next?: string | null };
  let items: Item[] = [];
  let cursor: string | null | undefined;

  do {
    const page: Page = await api.get<Page>(route, { ...parameters, limit: PAGE_MOST, cursor }, signal);

    items = items.concat(page[name] ?? []);
    cursor = page.next;
  } while (cursor);
  return items;
}

export interface Track {
  name: string;
  unit: string;
  kind: string;
  scopes: string[];
  source: string;
  description: string;
}

export interface Labels {
  node?: string;
  cpu?: number;
  device?: string;
  job?: string;
  job_key?: string;
  launch?: number;
  rank?: number;
  tid?: number;
  event?: string;
}

/** v[i] covers the time from t[i - 1] to t[i], and v[0] from `start`. null is a gap. */
export interface Points {
  start: number | null;
  t: number[];
  v: (number | null)[];
}

export interface Series extends Points {
  track: string;
  unit: string;
  labels: Labels;
}

export interface Job {
  key: string;
  id: string;
  alias: string | null;
  name: string | null;
  user: string | null;
  account: string | null;
  partition: string | null;
  start: number;
  end: number | null;
  nodes: string[];
}

/** The index of the point that covers `time`, or -1. */
export function pointAt(points: Points, time: number): number {
  let low = 0;
  let high = points.t.length;

  while (low < high) {
    const middle = (low + high) >> 1;

    if ((points.t[middle] ?? Infinity) < time) low = middle + 1;
    else high = middle;
  }
  return low === points.t.length || time < (points.start ?? points.t[0] ?? Infinity) ? -1 : low;
}
