// The message matrix: what each rank sent to each other. Past one a few pixels, a cell holds several.
import { type Child, fill, h, pen } from "../shared/dom";
import { count, quantity } from "../shared/format";
import { empty } from "../shared/states";
import type { Column } from "../shared/table";
import { colour, heatColour, heatKey, onTheme } from "../shared/theme";
import { hideTip, showTip, tipRow } from "../shared/tooltip";
import type { Pair, Profile } from "./answers";
import type { Scene } from "./scene";
import { figures, table } from "./tables";

const SIDE = 512;
const CELL_LEAST = 4;
const CELL_MOST = 64;
const MARGIN = 56;
const LABEL_DISTANCE = 40;
const FAINTEST = 0.15; // So that the least traffic differs from none.

export const PAIR_COLUMNS: Column<Pair>[] = [
  figures("from", "From", "", (row) => row.from),
  figures("to", "To", "", (row) => row.to),
  figures("count", "Messages", "", (row) => row.count),
  figures("bytes", "Bytes", "B", (row) => row.bytes),
];

class Matrix {
  readonly canvas = h("canvas", { class: "matrix", role: "img", "aria-label": "Messages by sender and receiver" });
  private readonly ranks: number[];
  /** The ranks in one cell's side. */
  private readonly group: number;
  private readonly side: number;
  private readonly size: number;
  private readonly cells = new Map<number, { count: number; bytes: number }>();

  constructor(pairs: { from: number; to: number; count: number; bytes: number }[]) {
    this.ranks = [...new Set(pairs.flatMap(({ from, to }) => [from, to]))].sort((a, b) => a - b);
    this.group = Math.ceil((this.ranks.length * CELL_LEAST) / SIDE);
    this.side = Math.ceil(this.ranks.length / this.group);
    this.size = Math.min(CELL_MOST, Math.floor(SIDE / this.side));
    const places = new Map(this.ranks.map((rank, i) => [rank, Math.floor(i / this.group)]));

    for (const pair of pairs) {
      const key = (places.get(pair.from) ?? 0) * this.side + (places.get(pair.to) ?? 0);
      const sum = this.cells.get(key) ?? { count: 0, bytes: 0 };

      this.cells.set(key, { count: sum.count + pair.count, bytes: sum.bytes + pair.bytes });
    }
    this.canvas.addEventListener("pointermove", (event) => this.point(event));
    this.canvas.addEventListener("pointerleave", hideTip);
  }

  /** Gives the largest value. */
  draw(measure: "count" | "bytes"): number {
    const { side, size } = this;
    const context = pen(this.canvas, MARGIN + side * size + 16, MARGIN + side * size);
    const most = [...this.cells.values()].reduce((all, cell) => Math.max(all, cell[measure]), 0);
    const gap = size >= 8 ? 1 : 0;

    context.translate(MARGIN, MARGIN - 16);
    context.fillStyle = colour("page");
    context.fillRect(0, 0, side * size, side * size);
    for (const [key, cell] of this.cells) {
      context.fillStyle = heatColour(FAINTEST + ((1 - FAINTEST) * cell[measure]) / (most || 1));
      context.fillRect((key % side) * size, Math.floor(key / side) * size, size - gap, size - gap);
    }
    context.fillStyle = colour("muted");
    context.textBaseline = "middle";
    for (let i = 0; i < side; i += 2 ** Math.max(0, Math.ceil(Math.log2(LABEL_DISTANCE / size)))) {
      context.textAlign = "right";
      context.fillText(String(this.ranks[i * this.group]), -6, (i + 0.5) * size);
      context.textAlign = "center";
      context.fillText(String(this.ranks[i * this.group]), (i + 0.5) * size, -9);
    }
    context.fillText("To rank", (side * size) / 2, -28);
    context.rotate(-Math.PI / 2);
    context.fillText("From rank", (-side * size) / 2, 8 - MARGIN);
    return most;
  }

  private point(event: PointerEvent): void {
    const [to, from] = [
      Math.floor((event.offsetX - MARGIN) / this.size),
      Math.floor((event.offsetY - MARGIN + 16) / this.size),
    ];
    const { count: messages = 0, bytes = 0 } = this.cells.get(from * this.side + to) ?? {};
    const name = (place: number) => {
      const ranks = this.ranks.slice(place * this.group, (place + 1) * this.group);

      return ranks.length > 1 ? `ranks ${ranks[0] ?? ""} to ${ranks.at(-1) ?? ""}` : `rank ${ranks[0] ?? ""}`;
    };

    if (Math.min(from, to) < 0 || Math.max(from, to) >= this.side) hideTip();
    else
      showTip(
        event,
        h("h4", {}, `From ${name(from)}, to ${name(to)}`),
        tipRow("Messages", count(messages)),
        tipRow("Bytes", count(bytes)),
      );
  }
}

function matrixOf(scene: Scene, { messages }: Profile, signal: AbortSignal): Child {
  const pairs = messages.flatMap(({ from, to, ...rest }) =>
    from === null || to === null ? [] : [{ from, to, ...rest }],
  );

  if (pairs.length === 0) return empty("No messages between ranks", "These ranks sent nothing from point to point.");
  const { url } = scene.context;
  const matrix = new Matrix(pairs);
  const unplaced = messages.reduce((sum, pair) => sum + (pair.from === null || pair.to === null ? pair.count : 0), 0);
  const key = h("span");
  const draw = () => {
    const measure = url.get("measure") === "count" ? "count" : "bytes";
    const most = matrix.draw(measure);

    select.value = measure;
    fill(key, heatKey("0", measure === "bytes" ? quantity(most, "B") : count(most)));
  };
  const onchange = () => {
    url.set({ measure: select.value });
    draw();
  };
  const select = h(
    "select",
    { onchange },
    h("option", { value: "bytes" }, "Bytes"),
    h("option", { value: "count" }, "Messages"),
  );

  draw();
  onTheme(signal, draw);
  return h(
    "div",
    {},
    h("div", { class: "row tools" }, h("label", {}, "Colour by", select), key),
    matrix.canvas,
    unplaced > 0 && h("p", { class: "muted" }, `${count(unplaced)} more messages have no known pair of ranks.`),
  );
}

export function messagesTab(scene: Scene, profile: Profile, signal: AbortSignal): Child {
  const { message_sizes: sizes, collectives } = profile;
  const sizeColumns: Column<(typeof sizes)[number]>[] = [
    {
      key: "size",
      title: "Size",
      value: (row) => row.min,
      show: ({ min, max }) => (max ? `${quantity(min, "B")} to under ${quantity(max + 1, "B")}` : "Empty"),
    },
    figures("count", "Messages", "", (row) => row.count),
    figures("bytes", "Bytes", "B", (row) => row.bytes),
  ];
  const collectiveColumns: Column<(typeof collectives)[number]>[] = [
    { key: "operation", title: "Collective", value: (row) => row.operation },
    figures("count", "Calls", "", (row) => row.count),
    figures("bytes", "Sent", "B", (row) => row.sent_bytes),
    figures("time", "Time", "s", (row) => row.time),
  ];

  return h(
    "div",
    { class: "traffic" },
    matrixOf(scene, profile, signal),
    h(
      "div",
      { class: "stack" },
      sizes.length > 0 && table(scene, sizeColumns, sizes, "size", "sort_sizes"),
      collectives.length > 0 && table(scene, collectiveColumns, collectives, "-time", "sort_collectives"),
    ),
  );
}
