// Makes elements. Strings become text nodes, so a user's text is never read as markup.
import { printable } from "./format";

export type Child = Node | string | number | null | undefined | false | readonly Child[];

type Listeners = { [E in keyof HTMLElementEventMap as `on${E}`]?: (event: HTMLElementEventMap[E]) => void };

/** `style` is set by property, which the Content-Security-Policy allows. The rest are attributes. */
export interface Attributes extends Listeners {
  style?: Record<string, string>;
  [name: string]: unknown;
}

function nodes(child: Child): (Node | string)[] {
  if (child === null || child === undefined || child === false) return [];
  if (child instanceof Node) return [child];
  return typeof child === "object" ? child.flatMap(nodes) : [printable(String(child))];
}

/** h("a", { class: "x", href, onclick }, "text", ...). An attribute that is false or null is left out. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  const { style = {}, ...rest } = attributes;

  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(rest)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value as EventListener);
    else if (typeof value === "string" || typeof value === "number") element.setAttribute(name, String(value));
    else if (value === true) element.setAttribute(name, "");
  }
  fill(element, children);
  return element;
}

/** Replaces an element's children. */
export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...nodes(children));
}

/**
 * As fill(), but children that would look the same stay, with their listeners. That spares the browser their layout
 * and painting. If they go, the focus passes to the button that stands for its holder.
 */
export function update(element: Element, ...children: Child[]): void {
  const fresh = nodes(children).map((each) => (typeof each === "string" ? new Text(each) : each));
  const { childNodes } = element;

  if (fresh.length === childNodes.length && fresh.every((each, i) => each.isEqualNode(childNodes.item(i)))) return;
  const focused = element.contains(document.activeElement) ? document.activeElement?.textContent : null;

  element.replaceChildren(...fresh);
  [...element.querySelectorAll("button")]
    .find((button) => button.textContent === focused)
    ?.focus({ preventScroll: true });
}

/** Calls `changed` once the element has a size, and whenever its width changes. */
export function onResize(element: Element, signal: AbortSignal, changed: () => void): void {
  let width = 0;
  const observer = new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    if (width > 0) requestAnimationFrame(changed);
  });

  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

/** Sizes and clears a canvas, and gives a context that draws sharply in CSS pixels. */
export function pen(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];

  // Setting a size, even the same, costs a layout and new memory.
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");

  if (!context) throw new Error("this browser cannot draw on a canvas; allow that, or try another");
  context.restore();
  context.save();
  context.clearRect(0, 0, across, down);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return context;
}

/** Has the browser save a file. */
export function save(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);

  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
