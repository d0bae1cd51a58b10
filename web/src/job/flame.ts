// The flame graph: each call path as wide as its time, with callers above what they call.
import { type Child, fill, h } from "../shared/dom";
import { count, duration } from "../shared/format";
import { empty } from "../shared/states";
import { onTheme } from "../shared/theme";
import { hideTip, showTip, tipRow } from "../shared/tooltip";
import type { CallPath, Profile } from "./answers";
import { inkOn, outsideColour } from "./palette";
import type { Scene } from "./scene";

const ROW_HEIGHT = 22;
const SHARE_LEAST = 0.002;
const SHARE_NAMED = 0.025;
const WEIGHTS = { samples: "Samples", time: "Wall time", cpu_time: "CPU time" };
const ALL = -1;

type Weight = keyof typeof WEIGHTS;

function frames(scene: Scene, paths: CallPath[], weight: Weight, choose: (path: number) => void): HTMLElement {
  const callees = new Map<number, number[]>();

  paths.forEach(({ parent }, place) => {
    const list = callees.get(parent ?? ALL) ?? [];

    callees.set(parent ?? ALL, list);
    list.push(place);
  });
  const total = (callees.get(ALL) ?? []).reduce((sum, place) => sum + (paths[place]?.[weight] ?? 0), 0);
  const weigh = (place: number) => paths[place]?.[weight] ?? total;
  const amount = (value: number) => (weight === "samples" ? count(value) : duration(value));
  const wanted = scene.context.url.number("path") ?? ALL;
  const root = paths[wanted]?.[weight] ? wanted : ALL;
  const made: HTMLElement[] = [];
  let deepest = 0;

  const add = (place: number, depth: number, left: number, share: number) => {
    const name = paths[place]?.name ?? "All that was traced";
    const background = place === ALL ? outsideColour() : scene.palette.of(name);
    const style = {
      left: `${100 * left}%`,
      width: `${100 * share}%`,
      top: `${depth * ROW_HEIGHT}px`,
      background,
      color: inkOn(background),
    };
    const onpointermove = (event: PointerEvent) =>
      showTip(
        event,
        h("h4", {}, name),
        tipRow(WEIGHTS[weight], amount(weigh(place))),
        tipRow("Of all", `${((100 * weigh(place)) / total).toFixed(2)} %`),
      );

    deepest = Math.max(deepest, depth);
    made.push(
      h(
        "button",
        { style, onpointermove, onclick: () => choose(place), "aria-label": name },
        share >= SHARE_NAMED && name,
      ),
    );
  };
  const descend = (caller: number, depth: number, start: number) => {
    let left = start;

    for (const place of (callees.get(caller) ?? []).sort((a, b) => weigh(b) - weigh(a))) {
      const share = weigh(place) / weigh(root);

      if (share < SHARE_LEAST) break;
      add(place, depth, left, share);
      descend(place, depth + 1, left);
      left += share;
    }
  };
  const callers = [root];

  for (let at = root; at !== ALL; callers.unshift(at)) at = paths[at]?.parent ?? ALL;
  callers.forEach((place, depth) => add(place, depth, 0, 1));
  descend(root, callers.length, 0);
  return h(
    "div",
    { class: "flame", style: { height: `${(deepest + 1) * ROW_HEIGHT}px` }, onpointerleave: hideTip },
    made,
  );
}

export function flameTab(scene: Scene, { paths }: Profile, signal: AbortSignal): Child {
  const { url } = scene.context;
  const weights = (Object.keys(WEIGHTS) as Weight[]).filter((each) => paths.some((path) => path[each] > 0));
  const flat = paths.every(({ parent }) => parent === null);
  const advice = ["For the program's own routines, run it with ", h("code", {}, "rankmon run --sample"), "."];
  const host = h("div");
  const select = h(
    "select",
    { onchange: () => change({ weight: select.value }) },
    weights.map((each) => h("option", { value: each, selected: each === url.get("weight") }, WEIGHTS[each])),
  );
  const draw = () =>
    fill(
      host,
      frames(scene, paths, select.value as Weight, (path) => change({ path: path === ALL ? null : path })),
    );
  const change = (choices: Record<string, string | number | null>) => {
    url.push(choices);
    hideTip();
    draw();
  };

  if (weights.length === 0) return empty("No call paths", advice);
  draw();
  onTheme(signal, draw);
  return [
    h(
      "div",
      { class: "row tools" },
      h("label", {}, "Width by", select),
      h("span", { class: "muted" }, flat ? advice : "Click a routine to widen it."),
    ),
    host,
  ];
}
