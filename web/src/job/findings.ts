// The report's findings, each a link to its ranks and time.
import { type Child, fill, h } from "../shared/dom";
import { duration, plural, ranges } from "../shared/format";
import { link } from "../shared/url";
import type { Finding, Report } from "./answers";
import { SHOW_ALL } from "./gestures";
import type { Scene } from "./scene";

const SHOWN_AT_FIRST = 4;
const NODES_LINKED = 4;
const FATAL = new Set(["hang", "crash", "mpi_error"]);

/** The report marks names with backquotes. */
function prose(text: string): Child {
  const sentence = text.replace(/^[a-z]+(?= )/, (word) => word.charAt(0).toUpperCase() + word.slice(1));

  return sentence.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

function details(scene: Scene, finding: Finding): HTMLElement {
  const at = (finding.from + finding.to) / 2;
  const nodes = scene.context.api.offline ? [] : finding.nodes.slice(0, NODES_LINKED);

  return h(
    "div",
    { class: "details" },
    h(
      "ul",
      {},
      finding.evidence.map(({ text }) => h("li", {}, prose(text))),
      finding.calls?.map(({ ranks, call, function: caller, file, line }) =>
        h(
          "li",
          {},
          `${ranks.length === 1 ? "Rank" : "Ranks"} ${ranges(ranks)}: `,
          h("code", {}, call),
          caller && ` in ${caller}`,
          file && ` at ${file}${line ? `:${line}` : ""}`,
        ),
      ),
    ),
    nodes.length > 0 &&
      h(
        "p",
        { class: "row" },
        nodes.map((node) => h("a", { href: link("node", node, { at }) }, `What ran on ${node}`)),
      ),
  );
}

function entry(scene: Scene, finding: Finding, index: number): HTMLElement {
  const chosen = finding === scene.finding;
  const goes = { ...SHOW_ALL, finding: index, tab: null, ranks: null };
  const elsewhere = finding.launch !== null && finding.launch !== scene.outline.launch && !scene.context.api.offline;
  const href = link("job", scene.job.key, { finding: index, launch: finding.launch });
  const onclick = (event: MouseEvent) => {
    if (elsewhere || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    scene.change(goes, true);
  };

  return h(
    "li",
    { class: "finding", "aria-current": chosen && "true" },
    h(
      "a",
      { href, onclick, title: "Go to its ranks and time" },
      h("span", { class: `badge ${FATAL.has(finding.kind) ? "bad" : "warn"}` }, finding.kind.replaceAll("_", " ")),
      h(
        "span",
        {},
        h("p", {}, finding.signature && [h("code", {}, finding.signature), " "], prose(finding.summary)),
        h("p", { class: "muted" }, prose(finding.advice)),
      ),
      h("b", {}, finding.seconds_lost > 0 && `${duration(finding.seconds_lost)} lost`),
    ),
    chosen && details(scene, finding),
  );
}

/** Fills `host`, and follows the choice of a finding until `signal` is aborted. */
export function showFindings(scene: Scene, { findings, notes }: Report, host: HTMLElement, signal: AbortSignal): void {
  let shown = SHOWN_AT_FIRST;
  let chosen = scene.finding;
  const more = () => {
    shown = findings.length;
    draw();
  };
  const list = (): Child => {
    const end = Math.max(shown, chosen ? findings.indexOf(chosen) + 1 : 0);

    return [
      h(
        "ol",
        {},
        findings.slice(0, end).map((finding, index) => entry(scene, finding, index)),
      ),
      findings.length > end &&
        h("button", { onclick: more }, `Show ${plural(findings.length - end, "smaller finding")}`),
    ];
  };
  const draw = () => {
    const focused = host.contains(document.activeElement);

    fill(
      host,
      findings.length
        ? list()
        : h("p", {}, h("span", { class: "badge good" }, "no findings"), " Nothing was found that slowed this job."),
      notes.map(({ text }) => h("p", { class: "note muted" }, prose(text))),
    );
    if (focused) host.querySelector<HTMLElement>("[aria-current] > a")?.focus({ preventScroll: true });
  };

  draw();
  scene.onChange(signal, () => {
    if (scene.finding === chosen) return;
    chosen = scene.finding;
    draw();
  });
}
