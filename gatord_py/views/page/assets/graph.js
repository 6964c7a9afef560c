// The network as a list in execution order, with its connections drawn down the left.

const MOST_GRAPH_ROWS = 2000;

/** Gives each row a lane, as a commit graph does: a layer holds its lane until its last consumer. */
function assignLanes(rows, rowOf, consumers) {
  const busyUntil = [];
  return rows.map((index, row) => {
    const free = busyUntil.findIndex((until) => until <= row);
    const lane = free < 0 ? busyUntil.length : free;
    busyUntil[lane] = Math.max(row, ...consumers[index].map((consumer) => rowOf.get(consumer) ?? row));
    return lane;
  });
}

/** The dots and the lines between them. `rows` are the indices of the layers that are drawn. */
function graphDrawing(layers, rows, rowHeight) {
  const consumers = layers.map(() => []);
  layers.forEach((layer, index) => layer.inputs.forEach((source) => consumers[source].push(index)));
  const rowOf = new Map(rows.map((index, row) => [index, row]));
  const lanes = assignLanes(rows, rowOf, consumers);
  const laneCount = Math.max(0, ...lanes) + 1;
  const laneWidth = Math.min(16, plotWidth() / 3 / laneCount);
  const place = (row) => [12 + laneWidth * lanes[row], rowHeight * (row + 0.5)];

  const curve = ([x1, y1], [x2, y2]) => {
    return `M${x1} ${y1}V${y2 - rowHeight}C${x1} ${y2 - rowHeight / 3} ${x2} ${y2 - rowHeight / 2} ${x2} ${y2}`;
  };
  const lines = rows.flatMap((index, row) => {
    const sources = layers[index].inputs.filter((source) => rowOf.has(source));
    return sources.map((source) => curve(place(rowOf.get(source)), place(row)));
  });
  const heat = (layer) => (layer.enqueue_only ? 0 : layer.share);
  const hottest = extent(layers.map(heat))[1] || 1;
  const dots = rows.map((index, row) => {
    const [cx, cy] = place(row);
    const redness = Math.round((100 * heat(layers[index])) / hottest);
    return svg("circle", { cx, cy, r: 6.5, style: `fill:color-mix(in srgb, #e02d1f ${redness}%, var(--card))` });
  });
  const width = 16 + laneWidth * laneCount;
  const drawing = svg("svg", { width, height: rowHeight * rows.length }, svg("path", { d: lines.join("") }), dots);
  return { drawing, width, hasLines: lines.length > 0 };
}

function graphNode(layer, index, style) {
  const { name, share, median, backend } = layer;
  const searched = searchedText() && (layerMatches(layer) ? "found" : "faded");
  const tone = `${classes({ node: true, chosen: index === state.layer })} ${searched}`;
  const figures = [percent(share), median === null ? "" : duration(median), backend].map((text) =>
    el("span", {}, text),
  );
  return button([el("b", {}, name), figures], () => toggleLayer(index), { class: tone, title: name, style });
}

function graphSection(capture, { layers, order }) {
  const working = order.filter((index) => layers[index].op !== "Constant");
  const rows = working.slice(0, MOST_GRAPH_ROWS);
  const isNarrow = plotWidth() < 560; // a row then has two lines
  const rowHeight = isNarrow ? 44 : 30;
  const { drawing, width, hasLines } = graphDrawing(layers, rows, rowHeight);
  const nodes = rows.map((index) => graphNode(layers[index], index, `height:${rowHeight}px;padding-left:${width}px`));
  const foundCount = () => rows.filter((index) => layerMatches(layers[index])).length;
  const notes = [
    "In execution order, with each layer's share and median time. The redder a dot, the larger the share.",
    !hasLines && "This capture does not say how the layers are connected.",
    working.length < layers.length && "Constants are left out.",
    rows.length < working.length && `Only the first ${count(rows.length)} are drawn.`,
    searchedText() && `Layers that match “${state.search.trim()}”: ${count(foundCount())}.`,
  ];
  const box = el("div", { class: classes({ scroll: true, narrow: isNarrow }), tabindex: -1 }, drawing, nodes);
  return section("graph", `Graph of ${count(working.length)} layers`, [], note(notes), oneTabStop("graph", box));
}
