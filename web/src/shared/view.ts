// How a view is mounted.
import type { Api } from "./api";
import { fill } from "./dom";
import { failure, loading } from "./states";
import { hideTip } from "./tooltip";
import { UrlState } from "./url";

export interface Context {
  readonly api: Api;
  /** It shows "Loading" until the view fills it. */
  readonly root: HTMLElement;
  /** url.subject is the job or the node. */
  readonly url: UrlState;
  /** Aborted when the view is left: give it to requests, listeners and timers. */
  readonly signal: AbortSignal;
}

/** If it rejects, the error is shown in its place. */
export type View = (context: Context) => Promise<void>;

/** Mounts the view now, and afresh after each link, Back or Forward. Gives a function that does so too. */
export function mount(host: HTMLElement, api: Api, view: View): () => void {
  let visit = new AbortController();
  const show = () => {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    const root = document.createElement("div");

    hideTip();
    fill(root, loading("the view"));
    fill(host, root);
    view({ api, root, url: new UrlState(signal), signal }).catch((error: unknown) => fill(root, failure(error, show)));
  };

  addEventListener("popstate", show);
  show();
  return show;
}

export function setTitle(text: string): void {
  document.title = `${text} · rankmon`;
}
