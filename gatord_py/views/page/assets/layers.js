// The tables of layers and of groups of them, and the search.

const LAYER_TABLE = "layer-table";

const searchedText = () => state.search.trim().toLowerCase();
const matchesSearch = (...texts) => texts.some((text) => text?.toLowerCase().includes(searchedText()));

function layerMatches(layer) {
  const partNames = layer.parts.flatMap(({ rows }) => rows.map((row) => row.cells[0]));
  return matchesSearch(layer.name, layer.raw_name, layer.op, layer.backend, layer.source_name, ...partNames);
}

function searchBox() {
  const oninput = (event) => {
    update({ search: event.target.value });
    const first = document.querySelector("#graph .found");
    if (first) revealInItsBox(first);
  };
  const label = "Search layers";
  return el("input", {
    id: "search",
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: state.search,
    oninput,
  });
}

function clearSearch() {
  state.search = "";
  byId("search").value = "";
}

function nothingFound(id) {
  const text = `Nothing matches “${state.search.trim()}”. Search looks at names, operators, backends, kernels and functions.`;
  return el("p", { id, role: "status" }, text);
}

function rowsTable(id, subject, { columns, rows, ...options }) {
  const largestShare = extent(rows.map((row) => row.share))[1] || 1;
  const openOrClose = (index) => (index === state.layer ? update({ layer: null }) : showLayer(index));
  const content = (row, at) => {
    if (at === 0 && row.is_layer) return layerButton(row.cells[0], row.layers[0], openOrClose);
    if (columns[at].key !== "share") return row.cells[at];
    return el("span", { class: "share", style: `--fill:${(100 * row.share) / largestShare}%` }, row.cells[at]);
  };
  const detailsRow = () =>
    el("tr", {}, el("td", { colspan: columns.length, class: "details" }, layerDetails(subject, state.layer)));
  const drawRow = (row) => {
    const cells = columns.map((column, at) => cell(column, content(row, at)));
    const tone = classes({ chosen: row.isChosen, note: !row.is_own });
    return [el("tr", { class: tone }, cells), row.isChosen && id === LAYER_TABLE && detailsRow()];
  };
  const found = rows
    .filter((row) => matchesSearch(row.cells[0]) || row.layers.some((index) => layerMatches(subject.layers[index])))
    .map((row) => ({
      ...row,
      is_beyond_top: row.is_beyond_top && !searchedText(),
      isChosen: row.layers.includes(state.layer),
    }));
  return found.length ? table(id, { columns, rows: found, ...options }, drawRow) : nothingFound(id);
}

function groupsSection(capture, subject) {
  const { groups } = subject;
  return (
    groups &&
    section("groups", groups.title, [], rowsTable("group-table", subject, groups), paragraphs(groups.notes, "note"))
  );
}

/** `--layer` can leave a layer out of the table, though the graph and the charts have it. */
function detailsWithoutRow(subject) {
  if (state.layer === null || subject.table.rows.some((row) => row.layers.includes(state.layer))) return false;
  return el(
    "div",
    { class: "lone-details" },
    el("b", {}, layerName(subject, state.layer)),
    layerDetails(subject, state.layer),
  );
}

function layersSection(capture, subject) {
  return section(
    "layers",
    subject.table.title,
    searchBox(),
    rowsTable(LAYER_TABLE, subject, subject.table),
    detailsWithoutRow(subject),
    note(["Choose a layer to see more of it, and to mark it everywhere.", ...subject.table.notes]),
  );
}
