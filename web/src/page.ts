// The collector's page: its bar, and which view each URL leads to.
import { startFrame } from "./shared/frame";
import "./page/page.css";
import { jobView } from "./job/view";
import { Account } from "./page/account";
import { clusterView } from "./page/cluster";
import { Collector, type Health } from "./page/collector";
import { jobsView } from "./page/jobs";
import { nodeView } from "./page/node";
import type { Job } from "./shared/api";
import { fill, h } from "./shared/dom";
import { empty } from "./shared/states";
import { link } from "./shared/url";
import { type Context, mount, type View } from "./shared/view";

const collector = new Collector();
const account = new Account(collector, () => remount());
const clusterTab = h("a", { href: link("cluster") }, "Cluster");
const jobsTab = h("a", { href: link("jobs") }, "Jobs");

const views = new Map<string, [View, HTMLElement]>([
  ["cluster", [clusterView, clusterTab]],
  ["node", [nodeView, clusterTab]],
  ["jobs", [jobsView, jobsTab]],
  ["job", [jobView, jobsTab]],
]);

/** A run folder opens at its job, and a live collector at its nodes. */
async function startLink({ api, signal }: Context): Promise<string> {
  if (!(await api.get<Health>("health", {}, signal)).read_only) return link("cluster");
  const [job, another] = (await api.get<{ jobs: Job[] }>("jobs", { limit: 2 }, signal)).jobs;

  return job && !another ? link("job", job.key) : link("jobs");
}

async function route(context: Context): Promise<void> {
  const { root, url, signal } = context;
  const [view, tab] = views.get(url.view) ?? [];

  for (const each of [clusterTab, jobsTab]) {
    if (each === tab) each.setAttribute("aria-current", "page");
    else each.removeAttribute("aria-current");
  }
  if (!(await account.admits(context, tab === jobsTab || url.view === "sign-in")) || signal.aborted) return;
  if (url.view === "" || url.view === "sign-in") {
    history.replaceState(null, "", await startLink(context));
    remount();
  } else if (view && (url.subject !== "") === (view === nodeView || view === jobView)) {
    await view(context);
  } else {
    fill(root, empty("There is no such view", "Check the link, or choose Cluster or Jobs above."));
  }
}

const remount = mount(startFrame(h("nav", { class: "tabs" }, clusterTab, jobsTab), account.element), collector, route);
