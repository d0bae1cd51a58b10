// The one tooltip, which follows the pointer and stays on the screen.
import { type Child, h, update } from "./dom";

const DISTANCE = 14;
const tip = h("div", { class: "tip", role: "tooltip", hidden: true });

/** `at` is in the window's coordinates, as in a pointer event. */
export function showTip(at: { clientX: number; clientY: number }, ...content: Child[]): void {
  const place = (pointer: number, size: number, room: number) =>
    `${Math.max(0, pointer + DISTANCE + size < room ? pointer + DISTANCE : pointer - DISTANCE - size)}px`;

  if (!tip.isConnected) document.body.append(tip);
  update(tip, content);
  tip.hidden = false;
  tip.style.left = place(at.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = place(at.clientY, tip.offsetHeight, innerHeight);
}

export function hideTip(): void {
  tip.hidden = true;
}

export function swatch(background: string): HTMLElement {
  return h("i", { class: "swatch", style: { background } });
}

/** A line of a tooltip: a name on the left and its value on the right. */
export function tipRow(name: Child, value: Child): HTMLElement {
  return h("div", { class: "tip-row" }, h("span", {}, name), h("b", {}, value));
}
