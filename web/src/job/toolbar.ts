// The timeline's controls.
import type { Track } from "../shared/api";
import { type Child, fill, h } from "../shared/dom";
import { GESTURE_HELP, SHOW_ALL, zoom, ZOOM_STEP } from "./gestures";
import type { Scene } from "./scene";
import { chosenTracks } from "./tracks";

const ROUTINE = "routine";
const USUAL_HEAT = "task_cpu_usr";

/** The track that colours the rows, or null for routines. A trace without calls has none to show. */
export function colouring(scene: Scene): Track | null {
  const { trace, routines } = scene.outline;
  const hasCalls = trace && (routines.length > 0 || trace.events > 2 * trace.threads);
  const name = scene.context.url.get("colour") ?? (hasCalls ? ROUTINE : USUAL_HEAT);
  const find = (wanted: string) => scene.tracks.find((track) => track.name === wanted && track.scopes.includes("rank"));

  return name === ROUTINE && trace ? null : (find(name) ?? find(USUAL_HEAT) ?? null);
}

function option({ name, description }: Track): HTMLElement {
  return h("option", { value: name, title: description }, name);
}

function bySource(tracks: Track[]): Child {
  return [...new Set(tracks.map(({ source }) => source))].map((label) =>
    h("optgroup", { label }, tracks.filter(({ source }) => source === label).map(option)),
  );
}

export function toolbar(scene: Scene, legend: HTMLElement, signal: AbortSignal): Child {
  const colours = h(
    "select",
    { onchange: () => scene.change({ colour: colours.value }) },
    scene.outline.trace && h("option", { value: ROUTINE }, "Routine"),
    bySource(scene.tracks.filter(({ scopes }) => scopes.includes("rank"))),
  );
  const add = () => {
    scene.change({ tracks: [...chosenTracks(scene).map(({ name }) => name), adder.value].join(",") });
    adder.value = "";
  };
  const adder = h("select", { "aria-label": "Add a track", onchange: add });
  const follow = () => (colours.value = colouring(scene)?.name ?? ROUTINE);

  fill(adder, h("option", { value: "" }, "Add a track"), bySource(scene.tracks));
  follow();
  scene.onChange(signal, follow);
  return [
    h(
      "div",
      { class: "row tools" },
      h("label", {}, "Colour by", colours),
      adder,
      h("span", { class: "spacer" }),
      h("span", { class: "muted hint", title: GESTURE_HELP }, "Wheel to zoom, drag to move"),
      h(
        "span",
        { class: "joined" },
        h("button", { "aria-label": "Zoom out", title: GESTURE_HELP, onclick: () => zoom(scene, ZOOM_STEP, 0.5) }, "−"),
        h(
          "button",
          { "aria-label": "Zoom in", title: GESTURE_HELP, onclick: () => zoom(scene, 1 / ZOOM_STEP, 0.5) },
          "+",
        ),
        h("button", { onclick: () => scene.change(SHOW_ALL, true) }, "Show all"),
      ),
    ),
    legend,
  ];
}
