// What stands in for content that is loading, empty or refused. Each says what to do.
import { ApiError } from "./api";
import { type Child, fill, h } from "./dom";

export function loading(what: string): HTMLElement {
  return h("div", { class: "state loading", role: "status" }, `Loading ${what}…`);
}

export function empty(title: string, ...advice: Child[]): HTMLElement {
  return h("div", { class: "state empty" }, h("h3", {}, title), h("p", {}, advice));
}

export function messageOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);

  return text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/[^.]$/, "$&.");
}

/** The API's messages name the cause and the next step. */
export function failure(error: unknown, retry?: () => void): HTMLElement {
  const status = error instanceof ApiError ? error.status : null;

  return h(
    "div",
    { class: "state error", role: "alert" },
    h("h3", {}, status === 0 ? "No answer from the collector" : status === 404 ? "Not found" : "This cannot be shown"),
    h("p", {}, messageOf(error)),
    retry && h("button", { onclick: retry }, "Try again"),
  );
}

/** Shows `host` as loading, then what `make` gives, or its failure with a button to try again. */
export function load(host: Element, what: string, make: () => Promise<Child>): void {
  fill(host, loading(what));
  make().then(
    (content) => fill(host, content),
    (error: unknown) => fill(host, failure(error, () => load(host, what, make))),
  );
}
