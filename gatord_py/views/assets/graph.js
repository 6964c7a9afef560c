const ROW = 24;
const LANE = 16;

/** Execution order, except that a constant goes just above the layer that it feeds. */
function graphOrder(layers, inputs, outputs) {
  const known = new Map(layers.map((layer) => [layer.index, layer]));
  const isConstant = (index) => !inputs.has(index) && outputs.has(index) && index !== layers[0].index;
  const order = new Set();
  for (const layer of layers.filter((each) => !isConstant(each.index))) {
    for (const source of (inputs.get(layer.index) ?? []).filter(isConstant)) order.add(known.get(source));
    order.add(layer);
  }
  return [...new Set([...order, ...layers])];
}

/** Gives each layer a lane, as a commit graph does: it holds the lane until its last consumer. */
function assignLanes(rows, rowOf, outputs) {
  const busyUntil = [];
  return rows.map((layer, row) => {
    const free = busyUntil.findIndex((until) => until <= row);
    const lane = free < 0 ? busyUntil.length : free;
    busyUntil[lane] = Math.max(row, ...(outputs.get(layer.index) ?? []).map((index) => rowOf.get(index)));
    return lane;
  });
}

function drawGraph(network) {
  const present = new Set(network.layers.map((layer) => layer.index));
  const edges = network.edges.filter((ends) => ends.every((index) => present.has(index)));
  const [inputs, outputs] = [new Map(), new Map()];
  for (const [from, to] of edges) {
    inputs.set(to, [...(inputs.get(to) ?? []), from]);
    outputs.set(from, [...(outputs.get(from) ?? []), to]);
  }
  const rows = graphOrder(network.layers, inputs, outputs);
  const rowOf = new Map(rows.map((layer, row) => [layer.index, row]));
  const lanes = assignLanes(rows, rowOf, outputs);
  const place = (row) => [12 + LANE * lanes[row], ROW * (row + 0.5)];
  const lines = edges.map(([from, to]) => {
    const [[x1, y1], [x2, y2]] = [place(rowOf.get(from)), place(rowOf.get(to))];
    return `M${x1} ${y1}V${y2 - ROW}C${x1} ${y2 - ROW / 3} ${x2} ${y2 - ROW / 2} ${x2} ${y2}`;
  });
  const left = 30 + LANE * Math.max(0, ...lanes);
  const largest = Math.max(1e-9, ...rows.filter((layer) => !layer.enqueue_only).map((layer) => layer.share));
  const backends = [...new Set(rows.map((layer) => layer.backend))];
  const nodes = rows.map((layer, row) => {
    const [cx, cy] = place(row);
    const heat = layer.enqueue_only ? 0 : Math.round((100 * layer.share) / largest);
    const y = cy + 4.5;
    return svg(
      "g",
      {},
      svg("title", {}, layer.name),
      svg("circle", { cx, cy, r: 6.5, style: `fill:color-mix(in srgb, #e02d1f ${heat}%, var(--card))` }),
      svg("text", { x: left + 42, y, "text-anchor": "end" }, percent(layer.share)),
      svg("text", { x: left + 108, y, "text-anchor": "end", class: "soft" }, duration(layer.median_ns)),
      svg("rect", { x: left + 120, y: cy - 6, width: 4, height: 12, fill: paletteAt(backends.indexOf(layer.backend)) }),
      svg("text", { x: left + 129, y, class: "soft" }, shortened(layer.backend ?? "", 10)),
      svg("text", { x: left + 205, y }, shortened(layer.name, 70)),
    );
  });
  const size = { width: left + 780, height: ROW * rows.length };
  byId("graph").replaceChildren(svg("svg", size, svg("path", { d: lines.join("") }), nodes));
}
