// Saves what is in sight as CSV, or as Trace Event JSON for Perfetto.
import { type Child, fill, h, save } from "../shared/dom";
import { printable } from "../shared/format";
import { messageOf } from "../shared/states";
import type { Column } from "../shared/table";
import type { Report } from "./answers";
import { PAIR_COLUMNS } from "./matrix";
import { clamp } from "./numbers";
import { Picture } from "./picture";
import { nameOf } from "./rows";
import type { Scene } from "./scene";
import { chosenAccounts, rankColumns, routineColumns } from "./tables";
import { chosenTracks, type LabelledSeries, loadTrack } from "./tracks";

const WIDTH_MOST = 16_384;
const CELLS_MOST = 1_000_000;
const MESSAGES_MOST = 65_536;

type Cell = string | number | null | undefined;

/** As in the API's CSV, a text that a spreadsheet would run gets an apostrophe. */
function csvCell(value: Cell): string {
  if (typeof value !== "string") return String(value ?? "");
  const text = printable(value).replace(/^ *[=+\-@]/, "'$&");

  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function csv(rows: Cell[][]): string {
  return rows.map((row) => `${row.map(csvCell).join(",")}\n`).join("");
}

function csvOfTable<Row>(columns: Column<Row>[], rows: Row[]): string {
  return csv([columns.map(({ key }) => key), ...rows.map((row) => columns.map(({ value }) => value(row)))]);
}

/** All threads of the chosen ranks, as finely as the limits allow. */
async function loadPicture(scene: Scene, messages: number): Promise<Picture> {
  const threads = scene.chosen.reduce((sum, process) => sum + process.threads, 0);
  const width = clamp(Math.floor(CELLS_MOST / (threads || 1)), 1, WIDTH_MOST);

  return new Picture(
    scene,
    await scene.timeline(scene.window, { threads: "all", ranks: scene.ranks, width, messages }),
  );
}

async function loadSeries(scene: Scene): Promise<LabelledSeries[]> {
  return (
    await Promise.all(chosenTracks(scene).map((track) => loadTrack(scene, track, scene.window, WIDTH_MOST)))
  ).flatMap(({ series }) => series);
}

async function statesCsv(scene: Scene): Promise<string> {
  const picture = await loadPicture(scene, 0);
  const rows: Cell[][] = [["rank", "node", "thread", "tid", "routine", "start", "duration"]];

  for (const { thread, rank, node, name, tid } of picture.threads.values()) {
    picture.stretches(thread, (from, to, state) => {
      if (state)
        rows.push([
          rank,
          node,
          name,
          tid,
          picture.nameOf(state),
          scene.clock.unix(from),
          Number((to - from).toFixed(9)),
        ]);
    });
  }
  return csv(rows);
}

async function tracksCsv(scene: Scene): Promise<string> {
  const points = (await loadSeries(scene)).flatMap(({ track, label, unit, t, v }) =>
    t.map((time, i) => [time, track, label, v[i], unit]),
  );

  return csv([["time", "track", "series", "value", "unit"], ...points]);
}

/** Times are microseconds after the job's start. A pid is the number of a process's first thread, plus 1. */
async function traceEvents(scene: Scene): Promise<string> {
  const [picture, series] = await Promise.all([loadPicture(scene, MESSAGES_MOST), loadSeries(scene)]);
  const micro = (time: number) => Math.round(time * 1e9) / 1e3;
  const places = new Map<number, { pid: number; tid: number }>();
  const events: object[] = [{ ph: "M", name: "process_name", pid: 0, args: { name: "Tracks" } }];

  for (const process of scene.outline.trace ? scene.chosen : []) {
    const pid = process.thread + 1;

    events.push({ ph: "M", name: "process_name", pid, args: { name: nameOf(process) } });
    for (let thread = process.thread; thread < process.thread + process.threads; thread++)
      places.set(thread, { pid, tid: thread + 1 });
  }
  for (const { thread, name } of picture.threads.values()) {
    const place = places.get(thread);

    events.push({ ph: "M", name: "thread_name", ...place, args: { name } });
    picture.stretches(thread, (from, to, state) => {
      if (state)
        events.push({ ph: "X", name: picture.nameOf(state), ...place, ts: micro(from), dur: micro(to - from) });
    });
  }
  picture.messages?.forEach(({ sender_thread, receiver_thread, sent, received, bytes, tag }, id) => {
    const [sender, receiver] = [places.get(sender_thread), places.get(receiver_thread)];
    const flow = { name: "message", cat: "message", id, args: { bytes, tag } };

    if (!sender || !receiver) return;
    events.push({ ph: "s", ...flow, ...sender, ts: micro(picture.start + sent) });
    events.push({ ph: "f", bp: "e", ...flow, ...receiver, ts: micro(picture.start + received) });
  });
  for (const { track, label, unit, start, t, v } of series) {
    v.forEach((value, i) => {
      const ts = micro((t[i - 1] ?? start ?? t[i] ?? 0) - scene.clock.origin);

      if (value !== null) events.push({ ph: "C", name: `${track} ${label}`, pid: 0, ts, args: { [unit]: value } });
    });
  }
  return JSON.stringify({
    traceEvents: events,
    otherData: { job: scene.job.id, start: scene.job.start, cell_seconds: picture.step },
  });
}

export function downloadMenu(scene: Scene, report: () => Promise<Report>): Child {
  const traced = scene.outline.trace !== null;
  const files: [text: string, suffix: string, offered: boolean, make: () => Promise<string>][] = [
    ["Timeline in sight, as Trace Event JSON", "timeline.json", true, () => traceEvents(scene)],
    ["Routines in sight, as CSV", "timeline.csv", traced, () => statesCsv(scene)],
    ["Tracks in sight, as CSV", "tracks.csv", true, () => tracksCsv(scene)],
    [
      "Profile, as CSV",
      "profile.csv",
      traced,
      () => scene.profile().then((profile) => csvOfTable(routineColumns(scene, profile), profile.routines)),
    ],
    [
      "Message matrix, as CSV",
      "messages.csv",
      traced,
      () => scene.profile().then(({ messages }) => csvOfTable(PAIR_COLUMNS, messages)),
    ],
    [
      "Ranks, as CSV",
      "ranks.csv",
      true,
      () => report().then((whole) => csvOfTable(rankColumns(scene), chosenAccounts(scene, whole))),
    ],
  ];
  const progress = h("p", { role: "status" });
  const download = async (suffix: string, make: () => Promise<string>) => {
    fill(progress, "Preparing…");
    try {
      save(`job-${scene.job.id.replace(/[^\w.-]/g, "_")}-${suffix}`, new Blob([await make()]));
      fill(progress);
      menu.open = false;
    } catch (error) {
      fill(progress, h("span", { class: "trouble" }, messageOf(error)));
    }
  };
  const items = files.map(
    ([text, suffix, offered, make]) => offered && h("button", { onclick: () => void download(suffix, make) }, text),
  );
  const menu = h("details", { class: "menu" }, h("summary", {}, "Download"), h("div", {}, items, progress));

  document.addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target as Node)), {
    signal: scene.context.signal,
  });
  return menu;
}
