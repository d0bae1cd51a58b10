// Light and dark, and the colours that canvases draw with. style.css declares them.
import { h } from "./dom";

type Rgb = readonly [number, number, number];

/** The custom properties of style.css. */
export type Role = "page" | "surface" | "raised" | "line" | "grid" | "text" | "muted" | "accent" | "warn" | "bad";

// Okabe and Ito's set, then Paul Tol's muted one: both stay apart under the common colour blindnesses.
const LIGHT = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", "#44aa99", "#ddcc77", "#117733"];
const DARK = ["#3d9bdc", "#e69f00", "#1fb58a", "#cc79a7", "#9ad4f5", "#e8702a", "#8878e0", "#b0b045", "#b04a80", "#66c2b4", "#ddcc77", "#3a9455"];

// Lightness alone tells the value, and no step is near the orange and red that mark trouble.
const HEAT_LIGHT: Rgb[] = [[226, 240, 234], [150, 212, 196], [66, 164, 190], [40, 101, 168], [24, 38, 104]];
const HEAT_DARK: Rgb[] = [[33, 43, 68], [44, 84, 146], [48, 142, 174], [96, 200, 180], [218, 245, 222]];
const HEAT_STEPS = 64;

const STORED = "rankmon.theme";
const changes = new EventTarget();
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const known = new Map<Role, string>();
let heat: string[] = [];

export function isDark(): boolean {
  return document.documentElement.dataset.theme === "dark";
}

export function colour(role: Role): string {
  const value = known.get(role) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${role}`).trim();

  known.set(role, value);
  return value;
}

export const CATEGORIES = LIGHT.length;

/** The colour of the nth series or routine. They repeat after CATEGORIES. */
export function category(index: number): string {
  return (isDark() ? DARK : LIGHT)[index % CATEGORIES] ?? "";
}

/** The colour of a fraction from 0 to 1 on a heat map. */
export function heatColour(fraction: number): string {
  return heat[Math.round(Math.min(1, Math.max(0, fraction || 0)) * HEAT_STEPS)] ?? "";
}

/** The key of a heat map, between the texts of its ends. Make it again when the theme changes. */
export function heatKey(low: string, high: string): HTMLElement {
  const background = `linear-gradient(to right, ${heat.join(",")})`;

  return h("span", { class: "heat-key" }, low, h("i", { style: { background } }), high);
}

export function onTheme(signal: AbortSignal, changed: () => void): void {
  changes.addEventListener("change", changed, { signal });
}

function blend(stops: Rgb[], fraction: number): string {
  const place = fraction * (stops.length - 1);
  const [from = [], to = from] = stops.slice(Math.floor(place)) as (readonly number[])[];

  return `rgb(${from.map((part, i) => Math.round(part + ((to[i] ?? part) - part) * (place % 1))).join(",")})`;
}

function apply(dark: boolean): void {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  known.clear();
  heat = Array.from({ length: HEAT_STEPS + 1 }, (_, i) => blend(dark ? HEAT_DARK : HEAT_LIGHT, i / HEAT_STEPS));
  changes.dispatchEvent(new Event("change"));
}

/** Reads what this browser keeps for the page, after changing it if there is a `value`. */
export function kept(name: string, value?: string | null): string | null {
  try {
    if (value === null) localStorage.removeItem(name);
    else if (value !== undefined) localStorage.setItem(name, value);
    return localStorage.getItem(name);
  } catch {
    return value ?? null; // The user has forbidden storage.
  }
}

/** Applies the user's choice or else the system's, and gives the button that changes it. */
export function startTheme(): HTMLElement {
  const follow = () => apply((kept(STORED) ?? (systemDark.matches ? "dark" : "light")) === "dark");
  const onclick = () => {
    const dark = !isDark();

    kept(STORED, dark === systemDark.matches ? null : dark ? "dark" : "light");
    apply(dark);
  };

  systemDark.addEventListener("change", follow);
  follow();
  return h("button", { class: "theme", title: "Light or dark", "aria-label": "Light or dark", onclick }, h("i"));
}
