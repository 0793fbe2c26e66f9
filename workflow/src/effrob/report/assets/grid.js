"use strict";

// A sortable, searchable, paged table. A cell is [text, sort key, small print, class, search words],
// and only its text is required. What the reader chose of it is a view: { search, sort, page }.

const PAGE_ROWS = 25;
const FIRST_VIEW = { search: "", sort: null, page: 0 };
const SEARCH_TERM = /(group|family):(?:"([^"]*)"?|(\S+))|\S+/g;

/** The rows that hold all the words of a search. `group:NAME` and `family:NAME` ask for a whole name. */
function matchingRows({ columns, rows }, search) {
  const terms = [...search.toLowerCase().matchAll(SEARCH_TERM)].map(([word, title, quoted, bare]) => ({
    word,
    column: columns.findIndex((column) => column.title.toLowerCase() === title),
    name: quoted ?? bare,
  }));
  const holds = (row) => {
    const texts = row.filter((_, index) => columns[index].kind !== "number");
    const haystack = texts.map(([text, , small = "", , words]) => words ?? `${text} ${small}`).join(" ").toLowerCase();
    return terms.every(({ word, column, name }) => haystack.includes(word) || (column >= 0 && row[column][0].toLowerCase() === name));
  };
  return [...rows.keys()].filter((index) => !terms.length || holds(rows[index]));
}

/** Cells with a null key sort last, whatever the direction. */
function sortedRows(rows, { column, direction }) {
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const key = (row) => row[column][row[column].length > 1 ? 1 : 0];
  return rows.toSorted((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "number" ? a - b : natural(a, b));
  });
}

/** Report each choice as `change(view => changes)`. */
function listenToGrid(root, change) {
  const on = (selector, type, listener) => root.querySelector(selector).addEventListener(type, listener);
  on("input", "input", ({ target }) => change(() => ({ search: target.value, page: 0 })));
  on(".previous", "click", () => change(({ page }) => ({ page: page - 1 })));
  on(".next", "click", () => change(({ page }) => ({ page: page + 1 })));
  on("thead", "click", ({ target }) => {
    const title = target.closest("th[aria-sort]");
    if (!title) return;
    const [column, first] = [title.cellIndex, title.matches(".number") ? -1 : 1];
    change(({ sort }) => ({
      sort: { column, direction: sort?.column === column ? -sort.direction : first },
      page: 0,
    }));
  });
}

function drawGrid(root, grid, { search, sort, page }, printing) {
  const found = matchingRows(grid, search).map((index) => grid.rows[index]);
  const rows = sort && sort.column < grid.columns.length ? sortedRows(found, sort) : found;
  const start = printing ? 0 : page * PAGE_ROWS;
  const shown = printing ? rows : rows.slice(start, start + PAGE_ROWS);
  const table = root.querySelector("table");
  drawHead(table.tHead, grid.columns, sort, printing);
  table.tBodies[0].replaceChildren(...shown.map((row) => gridRow(row, grid.columns)));
  showText(root.querySelector("input"), search);
  const matching = search.trim() ? ` that match “${search.trim()}”` : "";
  const count = (number) => number.toLocaleString("en");
  root.querySelector("output").value = rows.length
    ? `${count(start + 1)}–${count(start + shown.length)} of ${count(rows.length)}${matching}`
    : "No model matches";
  const [previous, next] = all(".previous, .next", root);
  previous.disabled = page === 0;
  next.disabled = start + PAGE_ROWS >= rows.length;
  previous.hidden = next.hidden = rows.length <= PAGE_ROWS;
}

/** Setting the same text again would move the caret. */
function showText(input, text) {
  if (input.value !== text) input.value = text;
}

function drawHead(head, columns, sort, printing) {
  const focused = all("button", head).indexOf(document.activeElement);
  const [bands, titles] = [element("tr"), element("tr")];
  columns.forEach(({ title, kind, band }, index) => {
    // The first column stays in view while the table scrolls, so its cell must span no other.
    if (index > 1 && band === columns[index - 1].band) bands.lastChild.colSpan += 1;
    else bands.append(element(band ? "th" : "td", band && "band", band));
    // A button would be left out of the head that each printed page repeats.
    titles.append(element("th", kind, printing ? title : element("button", "", title)));
    const order = sort?.direction > 0 ? "ascending" : "descending";
    titles.lastChild.ariaSort = sort?.column === index ? order : "none";
  });
  head.replaceChildren(...(columns.some(({ band }) => band) ? [bands, titles] : [titles]));
  all("button", head)[focused]?.focus();
}

function gridRow(row, columns) {
  const cells = row.map(([text, , small, style], index) => {
    const className = `${columns[index].kind} ${style ?? ""}`;
    return element("td", className, text, ...(small ? [element("small", "", small)] : []));
  });
  return element("tr", "", ...cells);
}
