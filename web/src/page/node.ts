// The Node view: what the node is, what is wrong with it, its charts and its tasks.
import { getAll, type Track } from "../shared/api";
import { type Child, fill, h } from "../shared/dom";
import { dateTime, quantity } from "../shared/format";
import { link } from "../shared/url";
import { type Context, setTitle } from "../shared/view";
import { type Health, Refresher } from "./collector";
import { NodeCharts } from "./node-charts";
import { NodeTasks } from "./node-tasks";
import { type ClusterNode, spanOf, troubleBadge, troublesOf } from "./nodes";
import { Period } from "./period";

const STATE_REFRESH = 5;

function stateOf(node: ClusterNode, recorded: boolean): Child {
  const fact = (name: string, value: Child) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  const sources = (wanted: string) => node.sources.filter(({ state }) => state === wanted);
  const reasons = sources("off").map(({ name, reason }) => `${name}: ${reason ?? "off"}`);

  return [
    h(
      "dl",
      { class: "facts" },
      fact("CPUs", node.cpus),
      fact("Interval", quantity(node.interval, "s")),
      fact("Last sample", dateTime(node.last_seen)),
      node.clock_offset !== null &&
        fact("Clock offset", `${quantity(node.clock_offset, "s")} ± ${quantity(node.clock_error, "s", 2)}`),
      node.sources.length > 0 &&
        fact("Sources", h("span", { title: reasons.join("\n") }, `${sources("ok").length} working, ${reasons.length} off`)),
      fact("rankmond", node.version),
      fact("Jobs", h("a", { href: link("jobs", "", { node: node.name }) }, "on this node")),
    ),
    troublesOf(node, recorded).map(({ kind, text }) => h("p", { class: "trouble" }, troubleBadge(kind), " ", text)),
  ];
}

export async function nodeView(context: Context): Promise<void> {
  const { api, root, url, signal } = context;
  const route = `nodes/${encodeURIComponent(url.subject)}`;
  const [{ read_only: recorded }, tracks, node] = await Promise.all([
    api.get<Health>("health", {}, signal),
    getAll<Track>(api, "tracks", "tracks", {}, signal),
    api.get<ClusterNode>(route, {}, signal),
  ]);
  const refresh = () => {
    charts.refresh();
    tasks.refresher.start();
  };
  const period = new Period(url, recorded ? spanOf([node]) : null, refresh);
  const charts = new NodeCharts(context, tracks, node, period);
  const tasks = new NodeTasks(context, node, period);
  const state = h("div", { class: "stack" }, stateOf(node, recorded));
  const watcher = new Refresher(signal, async (round) => {
    fill(state, stateOf(Object.assign(node, await api.get(route, {}, round)), recorded));
    return STATE_REFRESH;
  });

  setTitle(node.name);
  fill(
    root,
    h(
      "div",
      { class: "stack" },
      h("div", { class: "row" }, h("h1", {}, node.name), h("span", { class: "spacer" }), charts.adder, period.element),
      watcher.element,
      state,
      charts.element,
      tasks.element,
    ),
  );
  refresh();
  if (!recorded) watcher.start();
}
