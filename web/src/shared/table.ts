// A table that sorts by its headings, and shows long lists a part at a time.
import { type Child, fill, h } from "./dom";
import { count, naturalOrder, NONE } from "./format";
import type { UrlState } from "./url";

const ROWS_AT_ONCE = 200;

export interface Column<Row> {
  /** Names it in the URL. */
  key: string;
  title: string;
  help?: string;
  /** Right-aligned, and sorted largest first. */
  numeric?: boolean;
  /** What it sorts by, and shows unless there is `show`. null comes last. */
  value: (row: Row) => string | number | null;
  show?: (row: Row) => Child;
}

export class Table<Row> {
  readonly element = h("div", { class: "table" });
  /** Called after the user has chosen another order. */
  onSort: () => void = () => undefined;
  private rows: readonly Row[] = [];
  private shown = ROWS_AT_ONCE;

  /** The URL's `parameter` holds the order: a column's key, after "-" for descending. */
  constructor(
    private readonly columns: readonly Column<Row>[],
    private readonly url: UrlState,
    private readonly usualOrder: string,
    private readonly parameter = "sort",
  ) {}

  set(rows: readonly Row[]): void {
    const order = this.url.get(this.parameter) ?? this.usualOrder;
    const focused = [...this.element.querySelectorAll("th button")].findIndex((b) => b === document.activeElement);
    const more = () => {
      this.shown += ROWS_AT_ONCE;
      this.set(this.rows);
    };

    this.rows = rows;
    fill(
      this.element,
      h(
        "table",
        {},
        h("thead", {}, h("tr", {}, this.columns.map((column) => this.heading(column, order)))),
        h("tbody", {}, this.sorted(order).slice(0, this.shown).map((row) => this.line(row))),
      ),
      rows.length > this.shown &&
        h("button", { class: "more", onclick: more }, `Show more (${count(rows.length - this.shown)} left)`),
    );
    this.element.querySelectorAll<HTMLElement>("th button")[focused]?.focus();
  }

  private sorted(order: string): readonly Row[] {
    const column = this.columns.find(({ key }) => key === order.replace(/^-/, ""));
    const sign = order.startsWith("-") ? -1 : 1;

    if (!column) return this.rows;
    return [...this.rows].sort((first, second) => {
      const [a, b] = [column.value(first), column.value(second)];

      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return sign * (typeof a === "number" && typeof b === "number" ? a - b : naturalOrder(String(a), String(b)));
    });
  }

  private heading({ key, title, help, numeric }: Column<Row>, order: string): HTMLElement {
    const [first, second] = numeric ? [`-${key}`, key] : [key, `-${key}`];
    const onclick = () => {
      this.url.set({ [this.parameter]: order === first ? second : first });
      this.set(this.rows);
      this.onSort();
    };
    const direction = order === key ? "ascending" : order === `-${key}` && "descending";

    return h("th", { class: numeric && "number", "aria-sort": direction }, h("button", { onclick, title: help }, title));
  }

  private line(row: Row): HTMLElement {
    const cell = ({ numeric, show, value }: Column<Row>) =>
      h("td", { class: numeric && "number" }, (show ?? value)(row) ?? h("span", { class: "muted" }, NONE));

    return h("tr", {}, this.columns.map(cell));
  }
}
