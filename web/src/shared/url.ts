// Keeps the whole view in the URL's fragment, as #/VIEW/SUBJECT?NAME=VALUE, which works in a file too.
import type { Parameters } from "./api";

// Browsers ignore a page that rewrites its URL too often.
const WRITE_PERIOD_MS = 350;

export function encode(parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    value === null || value === undefined ? [] : [[name, String(value)]],
  );
  const text = new URLSearchParams(pairs).toString().replace(/%2C/g, ",");

  return text && `?${text}`;
}

/** The href of a view: link("node", name, { at }), link("job", key), link("jobs"). */
export function link(view: string, subject = "", parameters: Parameters = {}): string {
  return `#/${view}${subject && "/"}${encodeURIComponent(subject)}${encode(parameters)}`;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** One visit's URL. Changing it does not mount the view again; a link, Back and Forward do. */
export class UrlState {
  readonly view: string;
  readonly subject: string;
  private readonly parameters: Parameters;
  private timer = 0;
  private unwritten = false;

  constructor(private readonly signal: AbortSignal) {
    const [, view = "", subject = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)(.*)/.exec(location.hash) ?? [];

    this.view = view;
    this.subject = decode(subject);
    this.parameters = Object.fromEntries(new URLSearchParams(query));
    // The user may be about to follow a link, or to copy the URL.
    addEventListener("click", () => this.flush(), { signal, capture: true });
    addEventListener("blur", () => this.flush(), { signal });
  }

  get(name: string): string | null {
    return this.parameters[name]?.toString() ?? null;
  }

  /** null unless it is a finite number. */
  number(name: string): number | null {
    const value = Number(this.get(name) || NaN);

    return Number.isFinite(value) ? value : null;
  }

  /** null removes a parameter. */
  set(changes: Parameters): void {
    Object.assign(this.parameters, changes);
    this.unwritten = true;
    if (!this.timer) this.flush();
  }

  /** As set(), but the URL waits until a gesture rests: each rewrite has the browser redraw its own window. */
  glide(changes: Parameters): void {
    this.pause();
    this.set(changes);
  }

  /** As set(), but Back returns to the view as it was. */
  push(changes: Parameters): void {
    this.flush();
    Object.assign(this.parameters, changes);
    history.pushState(null, "", this.link());
  }

  /** The href of this view with some parameters changed. */
  link(changes: Parameters = {}): string {
    return link(this.view, this.subject, { ...this.parameters, ...changes });
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = 0;
    if (!this.unwritten || this.signal.aborted) return;
    history.replaceState(null, "", this.link());
    this.unwritten = false;
    this.pause();
  }

  private pause(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), WRITE_PERIOD_MS);
  }
}
