// The job's name and facts, and the choice among its launches and traces.
import { type Child, h } from "../shared/dom";
import { dateTime, duration, plural, quantity } from "../shared/format";
import { link } from "../shared/url";
import type { Scene } from "./scene";

function fact(name: string, value: Child, title?: string): Child {
  return value ? h("div", { title }, h("dt", {}, name), h("dd", {}, value)) : null;
}

function share(value: number | null | undefined): Child {
  return typeof value === "number" && `${Math.round(100 * value)} %`;
}

function chooser(name: string, choices: { text: string; href: string; selected: boolean }[]): Child {
  const select = h(
    "select",
    { onchange: () => location.assign(select.value) },
    choices.map(({ text, href, selected }) => h("option", { value: href, selected }, text)),
  );

  return choices.length > 1 && h("label", {}, name, select);
}

function choosers({ job, traces, outline }: Scene): Child {
  const launches = job.launches.map(({ launch, name, size }) => ({
    text: `${launch}: ${name}, ${plural(size, "rank")}`,
    href: link("job", job.key, { launch }),
    selected: launch === outline.launch,
  }));
  const imports = traces.map(({ id, name, launch }) => ({
    text: launch === null ? name : `${name}, of launch ${launch}`,
    href: link("job", job.key, { trace: id }),
    selected: id === outline.trace?.id,
  }));
  const oneEach = traces.every(
    ({ launch }, i) => launch !== null && traces.findIndex((each) => each.launch === launch) === i,
  );

  return [chooser("Launch", launches), !oneEach && chooser("Trace", imports)];
}

export function heading(scene: Scene): Child {
  const { job, outline, report } = scene;
  const [node] = job.nodes;
  const launch = job.launches.find((each) => each.launch === outline.launch);
  const rates = report?.launches.find((each) => each.launch === outline.launch);
  const nodes =
    node && job.nodes.length === 1
      ? scene.context.api.offline
        ? node
        : h("a", { href: link("node", node) }, node)
      : job.nodes.length;
  const { cpus, memory } = report?.account ?? {};

  return [
    h(
      "div",
      { class: "row" },
      h("h1", {}, job.name, " ", h("span", { class: "muted" }, job.id)),
      job.end === null && h("span", { class: "badge good" }, "running"),
      h("span", { class: "spacer" }),
      choosers(scene),
    ),
    h(
      "dl",
      { class: "facts" },
      fact("User", job.user),
      fact("Started", dateTime(job.start)),
      fact("Ran", duration((job.end ?? outline.to) - job.start)),
      fact("Ranks", launch?.size),
      fact(job.nodes.length === 1 ? "Node" : "Nodes", nodes),
      fact("Parallel efficiency", share(rates?.parallel_efficiency), "Load balance times communication efficiency"),
      fact("Load balance", share(rates?.load_balance), "The ranks' mean time outside MPI, as a share of the longest"),
      fact("CPUs used", cpus?.used && quantity(cpus.used, "")),
      fact("Peak memory", memory?.peak && quantity(memory.peak, "B")),
    ),
  ];
}
