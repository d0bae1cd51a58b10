// Draws a tile for each node, as large as lets all of them fit, from named cards down to a few pixels.
import { type Child, h, onResize, pen } from "../shared/dom";
import { colour, heatColour, isDark, onTheme } from "../shared/theme";
import { hideTip, showTip } from "../shared/tooltip";
import { type TroubleKind, TROUBLES } from "./nodes";

const CARD = { width: 112, height: 48, gap: 4 };
const SIDE = { most: 40, least: 7, framed: 16 };
// Small tiles stand in blocks of ten by ten, with the first name of some rows beside them.
const BLOCK = 10;
const BLOCK_GAP = 3;
const NAMES_WIDTH = 84;
const HEIGHT_LEAST = 360;
const HEIGHT_OF_THE_REST = 250;

export interface Tile {
  name: string;
  href: string;
  /** Its value on the scale, or null without a sample. */
  fraction: number | null;
  text: string;
  trouble: TroubleKind | null;
  tip: () => Child;
}

interface Layout {
  cards: boolean;
  columns: number;
  /** From one tile to the next. */
  across: number;
  down: number;
  gap: number;
}

function layoutOf(count: number, width: number, height: number): Layout {
  const cards = Math.max(1, Math.floor(width / CARD.width));

  if (Math.ceil(count / cards) * CARD.height <= height)
    return { cards: true, columns: cards, across: Math.floor((width + CARD.gap) / cards), down: CARD.height, gap: CARD.gap };
  for (let side = SIDE.most; ; side--) {
    const blocks = Math.max(1, Math.floor((width - NAMES_WIDTH) / (BLOCK * side + BLOCK_GAP)));
    const rows = Math.ceil(count / (blocks * BLOCK));

    if (rows * (side + BLOCK_GAP / BLOCK) <= height || side === SIDE.least)
      return { cards: false, columns: blocks * BLOCK, across: side, down: side, gap: side < SIDE.framed ? 1 : 2 };
  }
}

function fitted(context: CanvasRenderingContext2D, text: string, width: number): string {
  let shown = text;

  // Names differ at their ends.
  for (let cut = 1; cut < text.length && context.measureText(shown).width > width; cut++) shown = `…${text.slice(cut)}`;
  return shown;
}

function drawSign(context: CanvasRenderingContext2D, kind: TroubleKind, x: number, y: number, radius: number): void {
  context.beginPath();
  if (kind === "down") {
    context.lineWidth = Math.max(1, radius / 2.5);
    for (const side of [-radius, radius]) {
      context.moveTo(x - side, y - radius);
      context.lineTo(x + side, y + radius);
    }
    context.stroke();
    return;
  }
  if (kind === "clock") context.arc(x, y, radius * 0.9, 0, 2 * Math.PI);
  else for (const [dx, dy] of [[0, -1.1], [1.2, 1], [-1.2, 1]] as const) context.lineTo(x + dx * radius, y + dy * radius);
  context.fill();
}

export class Tiles {
  readonly element: HTMLElement;
  private readonly canvas = h("canvas", { tabindex: 0, role: "img", "aria-label": "Nodes. Arrows choose one, and Enter opens it." });
  private readonly cursor = h("a", { class: "tile-cursor", tabindex: -1, hidden: true });
  private tiles: readonly Tile[] = [];
  private layout = layoutOf(0, 0, 0);
  private chosen = -1;

  constructor(signal: AbortSignal) {
    this.element = h(
      "div",
      {
        class: "tiles",
        onpointermove: (event) => this.choose(this.indexAt(event)),
        onpointerleave: () => this.choose(-1),
        onclick: (event) => this.open(event.target === this.canvas ? this.indexAt(event) : -1),
        onkeydown: (event) => this.press(event),
        onfocusout: () => this.choose(-1),
      },
      this.canvas,
      this.cursor,
    );
    onResize(this.element, signal, () => this.draw());
    onTheme(signal, () => this.draw());
  }

  set(tiles: readonly Tile[]): void {
    this.tiles = tiles;
    this.draw();
    if (this.chosen >= 0) this.choose(this.chosen);
  }

  private corner(index: number): [number, number] {
    const { cards, columns, across, down } = this.layout;
    const along = (place: number, pitch: number) => place * pitch + (cards ? 0 : Math.floor(place / BLOCK) * BLOCK_GAP);

    return [(cards ? 0 : NAMES_WIDTH) + along(index % columns, across), along(Math.floor(index / columns), down)];
  }

  private indexAt(event: MouseEvent): number {
    const { left, top } = this.canvas.getBoundingClientRect();
    const { cards, columns, across, down } = this.layout;
    const place = (offset: number, pitch: number) => {
      const block = BLOCK * pitch + (cards ? 0 : BLOCK_GAP);

      return Math.floor(offset / block) * BLOCK + Math.min(BLOCK - 1, Math.floor((offset % block) / pitch));
    };
    const x = event.clientX - left - (cards ? 0 : NAMES_WIDTH);

    return x < 0 || place(x, across) >= columns ? -1 : place(event.clientY - top, down) * columns + place(x, across);
  }

  private open(index: number): void {
    const tile = this.tiles[index];

    if (tile) location.hash = tile.href;
  }

  private press(event: KeyboardEvent): void {
    const { columns } = this.layout;
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];

    if (event.key === "Enter") this.open(this.chosen);
    if (move === undefined) return;
    event.preventDefault();
    if (this.chosen < 0) this.choose(0);
    else if (this.tiles[this.chosen + move]) this.choose(this.chosen + move);
  }

  /** The cursor is a link, so a node opens in a new tab as any link does. */
  private choose(index: number): void {
    const tile = this.tiles[index];
    const [x, y] = this.corner(index);
    const { across, down, gap } = this.layout;

    this.chosen = tile ? index : -1;
    this.cursor.hidden = !tile;
    if (!tile) {
      hideTip();
      return;
    }
    this.cursor.href = tile.href;
    Object.assign(this.cursor.style, { left: `${x}px`, top: `${y}px`, width: `${across - gap}px`, height: `${down - gap}px` });
    const { right, bottom } = this.cursor.getBoundingClientRect();

    showTip({ clientX: right - 8, clientY: bottom - 8 }, tile.tip());
  }

  private draw(): void {
    const width = this.element.clientWidth;

    this.layout = layoutOf(this.tiles.length, width, Math.max(HEIGHT_LEAST, innerHeight - HEIGHT_OF_THE_REST));
    const { cards, columns, down, gap } = this.layout;
    const context = pen(this.canvas, width, this.tiles.length ? this.corner(this.tiles.length - 1)[1] + down - gap : 0);
    const rowsPerName = down >= SIDE.framed ? 1 : 5;

    context.textBaseline = "middle";
    this.tiles.forEach((tile, index) => {
      const [x, y] = this.corner(index);

      if (cards) this.drawCard(context, tile, x, y);
      else this.drawSquare(context, tile, x, y);
      if (cards || index % (columns * rowsPerName)) return;
      context.fillStyle = colour("muted");
      context.fillText(fitted(context, tile.name, NAMES_WIDTH - 6), 0, y + Math.max(6, down / 2));
    });
  }

  private drawSquare(context: CanvasRenderingContext2D, { fraction, trouble }: Tile, x: number, y: number): void {
    const side = this.layout.across - this.layout.gap;

    if (trouble) {
      context.fillStyle = colour(TROUBLES[trouble].tone);
      context.fillRect(x, y, side, side);
      context.fillStyle = context.strokeStyle = trouble === "down" ? colour("surface") : "#000";
      drawSign(context, trouble, x + side / 2, y + side / 2, side / 4.5);
    } else if (fraction === null) {
      context.lineWidth = 1;
      context.strokeStyle = colour("line");
      context.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
    } else {
      context.fillStyle = heatColour(fraction);
      context.fillRect(x, y, side, side);
    }
  }

  private drawCard(context: CanvasRenderingContext2D, { name, text, fraction, trouble }: Tile, x: number, y: number): void {
    const [width, height] = [this.layout.across - CARD.gap, CARD.height - CARD.gap];
    const tone = trouble && colour(TROUBLES[trouble].tone);
    const darkGround = isDark() ? (fraction ?? 0) < 0.55 : (fraction ?? 0) > 0.58;

    context.fillStyle = fraction === null ? colour("surface") : heatColour(fraction);
    context.fillRect(x, y, width, height);
    if (tone ?? fraction === null) {
      context.lineWidth = tone ? 2 : 1;
      context.strokeStyle = tone ?? colour("line");
      context.strokeRect(x + context.lineWidth / 2, y + context.lineWidth / 2, width - context.lineWidth, height - context.lineWidth);
    }
    context.fillStyle = fraction === null ? colour("muted") : darkGround ? "#fff" : "#10161d";
    context.fillText(fitted(context, name, width - 16), x + 8, y + 14);
    context.save();
    context.font = context.font.replace("11px", "600 13px");
    context.fillText(text, x + 8, y + 31);
    context.restore();
    if (!trouble || !tone) return;
    context.fillStyle = tone;
    context.fillRect(x + width - 18, y + height - 18, 18, 18);
    context.fillStyle = context.strokeStyle = trouble === "down" ? colour("surface") : "#000";
    drawSign(context, trouble, x + width - 9, y + height - 9, 4);
  }
}
