// The inputs that several views have, each tied to a parameter of the URL.
import type { Track } from "../shared/api";
import { type Child, h } from "../shared/dom";
import { dateTime } from "../shared/format";
import type { UrlState } from "../shared/url";

/** `choices` are values and their texts. The value "" stands for no parameter. */
export function choice(
  url: UrlState,
  parameter: string,
  label: string,
  choices: readonly (readonly [string, string])[],
  changed: () => void,
): HTMLElement {
  const chosen = url.get(parameter) ?? "";
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen] as const];
  const onchange = () => {
    url.set({ [parameter]: select.value || null });
    changed();
  };
  const select = h(
    "select",
    { name: parameter, onchange },
    all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

  return h("label", {}, label, select);
}

export function search(url: UrlState, parameter: string, placeholder: string, changed: () => void): HTMLElement {
  const oninput = () => {
    url.set({ [parameter]: field.value.trim() || null });
    changed();
  };
  const field = h("input", {
    type: "search",
    name: parameter,
    placeholder,
    "aria-label": placeholder,
    value: url.get(parameter),
    oninput,
  });

  return field;
}

/** Whether each word of the search is in one of the texts, in any case. */
export function matches(words: string | null, ...texts: (string | number | null)[]): boolean {
  if (!words) return true;
  const all = texts.join("\n").toLowerCase();

  return words.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

/** A date and time, in Unix seconds. It reports once the user has finished with it. */
export function moment(name: string, value: number | null, changed: (value: number | null) => void): HTMLElement {
  const shown = value === null ? "" : dateTime(value).replace(" ", "T");
  let reported = value === null ? null : Math.floor(value + 0.0005);
  const report = () => {
    const typed = field.value ? new Date(field.value).getTime() / 1000 : null;

    if (typed === reported) return;
    reported = typed;
    changed(typed);
  };
  const onkeydown = (event: KeyboardEvent) => {
    if (event.key === "Enter") report();
  };
  const field = h("input", { type: "datetime-local", step: 1, name, value: shown, onblur: report, onkeydown });

  return field;
}

/** Options for a <select> of tracks, grouped by their source. */
export function trackOptions(tracks: readonly Track[], chosen?: string): Child {
  return [...new Set(tracks.map(({ source }) => source))].map((label) =>
    h(
      "optgroup",
      { label },
      tracks
        .filter(({ source }) => source === label)
        .map(({ name, description }) => h("option", { title: description, selected: name === chosen }, name)),
    ),
  );
}
