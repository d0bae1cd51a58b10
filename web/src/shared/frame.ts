// The bar at the top, which the page and report.html share.
import "./style.css";
import { type Child, h } from "./dom";
import { startTheme } from "./theme";

/** Fills the document, with `bar` beside the name. Gives the element to mount a view in. */
export function startFrame(...bar: Child[]): HTMLElement {
  const main = h("main");

  document.body.append(h("header", { class: "bar" }, h("span", { class: "brand" }, h("i"), "rankmon"), bar, startTheme()), main);
  return main;
}
