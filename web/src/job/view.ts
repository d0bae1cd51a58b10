// The job view: its findings first, and then tabs for the timeline, the profile and the rest.
import "./job.css";
import { type Child, fill, h } from "../shared/dom";
import { empty, load } from "../shared/states";
import { onTheme } from "../shared/theme";
import { hideTip } from "../shared/tooltip";
import { setTitle, type View } from "../shared/view";
import type { JobDetail, Profile, Report, Timeline } from "./answers";
import { downloadMenu } from "./downloads";
import { showFindings } from "./findings";
import { flameTab } from "./flame";
import { heading } from "./heading";
import { messagesTab } from "./matrix";
import { listed } from "./numbers";
import { Scene } from "./scene";
import { profileTab, ranksTab } from "./tables";
import { timelineTab } from "./timeline";

const POLL_MS = 3000;
const POLLS_A_REPORT = 10;
const TABS = { timeline: "Timeline", profile: "Profile", flame: "Flame graph", messages: "Messages", ranks: "Ranks" };

type Tab = keyof typeof TABS;

function rankField(scene: Scene): Child {
  const onchange = () => {
    const text = field.value.replace(/\s/g, "");

    field.setCustomValidity(text && !listed(text) ? "Write ranks as in 0-3,8" : "");
    if (field.reportValidity()) scene.change({ ranks: text || null, row: null, rows: null, path: null }, true);
  };
  const field = h("input", { class: "ranks", placeholder: "all, or 0-3,8", value: scene.ranks, onchange });
  let shown = scene.ranks;

  scene.onChange(scene.context.signal, () => {
    if (scene.ranks !== shown) field.value = (shown = scene.ranks) ?? "";
  });
  return h("label", {}, "Ranks", field);
}

function tabbed(scene: Scene, report: () => Promise<Report>): HTMLElement {
  const { url, signal } = scene.context;
  const tabs = Object.keys(TABS) as Tab[];
  const buttons = tabs.map((tab) =>
    h(
      "button",
      { role: "tab", onclick: () => scene.change({ tab: tab === "timeline" ? null : tab }, true) },
      TABS[tab],
    ),
  );
  const panel = h("div", { role: "tabpanel" });
  let life = new AbortController();
  let shown = "";

  const ofProfile = async (make: (scene: Scene, profile: Profile, signal: AbortSignal) => Child, alive: AbortSignal) =>
    scene.outline.trace
      ? [
          scene.context.api.offline &&
            scene.ranks &&
            h("p", { class: "tools muted" }, "This file has only the profile of all ranks together."),
          make(scene, await scene.profile(), alive),
        ]
      : empty(
          "No trace is imported",
          "Run the job under ",
          h("code", {}, "rankmon run"),
          ", or add any tool's trace with ",
          h("code", {}, "rankmon import"),
          ".",
        );
  const follow = () => {
    const tab = tabs.find((each) => each === url.get("tab")) ?? "timeline";
    const wanted = tab === "timeline" ? tab : `${tab} ${scene.ranks ?? ""}`;

    if (wanted === shown) return;
    shown = wanted;
    life.abort();
    life = new AbortController();
    const alive = life.signal;
    const host = h("div");

    hideTip();
    buttons.forEach((button, i) => button.setAttribute("aria-selected", String(tabs[i] === tab)));
    fill(panel, host);
    if (tab === "timeline") fill(host, timelineTab(scene, alive));
    else if (tab === "ranks") load(host, "the ranks", async () => ranksTab(scene, await report()));
    else
      load(host, "the profile", () =>
        ofProfile({ profile: profileTab, flame: flameTab, messages: messagesTab }[tab], alive),
      );
  };

  signal.addEventListener("abort", () => life.abort());
  scene.onChange(signal, follow);
  onTheme(signal, () => {
    if (!shown.startsWith("profile")) return;
    shown = "";
    follow();
  });
  follow();
  return h(
    "section",
    { class: "card work" },
    h(
      "header",
      {},
      h("div", { class: "tabs", role: "tablist" }, buttons),
      h("span", { class: "spacer" }),
      rankField(scene),
      downloadMenu(scene, report),
    ),
    panel,
  );
}

/** Extends a running job's timeline. When it ends or gains ranks, the view is made afresh. */
async function followJob(scene: Scene, renewReport: () => Promise<void>): Promise<void> {
  const { signal } = scene.context;

  for (let polls = 1; !signal.aborted; polls++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    try {
      const job = await scene.ask<JobDetail>("");

      if (job.end !== null || job.ranks.length !== scene.job.ranks.length) {
        dispatchEvent(new PopStateEvent("popstate"));
        return;
      }
      scene.outline.to = (
        await scene.ask<Timeline>("/timeline", { launch: scene.outline.launch, width: 1, threads: "", track: "" })
      ).to;
      scene.change();
      if (polls % POLLS_A_REPORT === 0) await renewReport();
    } catch {
      // The timeline's own requests show what is wrong, and the next round tries again.
    }
  }
}

export const jobView: View = async (context) => {
  const { api, root, url, signal } = context;
  const scene = await Scene.open(context);
  const top = h("header", { class: "stack" }, heading(scene));
  const findings = h("section", { class: "card findings", "aria-label": "Findings" });
  const list = h("div");
  let listing = new AbortController();
  let asked: Promise<Report> | null = null;

  const report = () =>
    (asked ??= scene.ask<Report>("/report").catch((error: unknown) => {
      asked = null;
      throw error;
    }));
  const showReport = async () => {
    scene.report = await report();
    listing.abort();
    listing = new AbortController();
    fill(top, heading(scene));
    showFindings(scene, scene.report, list, listing.signal);
    if (url.get("finding") !== null) scene.change();
    return list;
  };

  setTitle(`${scene.job.name ?? "Job"} ${scene.job.id}`);
  load(findings, "the findings", showReport);
  // A finding in the URL says where the timeline starts. Otherwise the first picture does not wait.
  if (url.get("finding") !== null) await report().catch(() => null);
  fill(root, h("div", { class: "stack job" }, top, findings, tabbed(scene, report)));
  if (scene.job.end === null && !api.offline && !signal.aborted) {
    void followJob(scene, async () => {
      asked = null;
      fill(findings, await showReport());
    });
  }
};
