// Tables and documents that the server has already put into words.

const ROWS_AT_FIRST = 200;

const cell = (column, content) => el("td", { class: column.text && "text" }, content);
const plainRow = (columns, row) =>
  el(
    "tr",
    { class: row.tone },
    row.cells.map((text, at) => cell(columns[at], text)),
  );
const startsDescending = (column) => !column.text && !column.ascending;

function changeTable(id, choices) {
  state.tables[id] = { ...state.tables[id], ...choices };
  draw();
}

/** {column, descending}: the user's choice, or else that of `--sort`. It is empty if the rows stay as they came. */
function sortOrder(id, columns, firstSort) {
  const { title, descending } = state.tables[id] ?? {};
  const column = title === undefined ? firstSort : columns.findIndex((each) => each.title === title);
  return columns[column] ? { column, descending: descending ?? startsDescending(columns[column]) } : {};
}

/** Rows with no value in the column, and those that must not be ranked, stay at the end. */
function sortedRows(rows, { column, descending }) {
  if (column === undefined) return rows;
  const isRanked = (row) => row.values[column] !== null && !row.unranked;
  const ascending = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const ranked = rows
    .filter(isRanked)
    .sort((a, b) => (descending ? -1 : 1) * ascending(a.values[column], b.values[column]));
  return [...ranked, ...rows.filter((row) => !isRanked(row))];
}

function tableHead(id, columns, order, isSortable) {
  const heads = columns.map((column, at) => {
    const { title, text, help } = column;
    const isSorted = order.column === at;
    const sortBy = () => {
      changeTable(id, { title, descending: isSorted ? !order.descending : startsDescending(column) });
      byId(id).querySelector(".scroll").scrollTop = 0;
    };
    const direction = isSorted && (order.descending ? "descending" : "ascending");
    const attributes = { scope: "col", class: text && "text", title: help, "aria-sort": direction };
    return el("th", attributes, isSortable && title ? button(title, sortBy) : title);
  });
  return el("thead", {}, el("tr", {}, heads));
}

/**
 * Columns are {title, text, help, ascending}, and rows {cells, values}. It can be sorted if its rows have values.
 * Each row has a <tbody> to itself, so that `drawRow` can put more beneath it without moving the others.
 */
function table(id, { columns, rows, sort, most = ROWS_AT_FIRST }, drawRow = (row) => plainRow(columns, row)) {
  const order = sortOrder(id, columns, sort);
  const isShown = (row, at) => state.tables[id]?.showsAll || row.isChosen || (at < most && !row.is_beyond_top);
  const bodies = sortedRows(rows, order)
    .filter(isShown)
    .map((row) => el("tbody", {}, drawRow(row)));
  const content = el("table", {}, tableHead(id, columns, order, Boolean(rows[0]?.values)), bodies);
  // The keys scroll it by way of its buttons, if it has any.
  const box = el("div", { class: "scroll", tabindex: content.querySelector("button") ? -1 : 0 }, content);
  const showAll = button("Show all", () => changeTable(id, { showsAll: true }));
  const rest = el("p", { class: "note" }, `Showing ${count(bodies.length)} of ${count(rows.length)} rows. `, showAll);
  return el("div", { id }, oneTabStop(id, box), bodies.length < rows.length && rest);
}

/** Paragraphs and tables, as the terminal shows them. */
function documentBlocks(id, blocks, drawTable = table) {
  const drawBlock = (block, at) => {
    if (block.rows) return drawTable(`${id}-${at}`, block);
    return el(block.tone === "heading" ? "h2" : "p", { class: block.tone }, block.text);
  };
  return el("div", {}, blocks.map(drawBlock));
}
