const MOST_BARS = 2500;
const gapOrder = { column: 3, descending: true };

/** `bars` are {lane, start, duration, name, colour}, in ns. */
function barTrace(bars, scale) {
  return {
    type: "bar",
    orientation: "h",
    y: bars.map((bar) => bar.lane),
    base: bars.map((bar) => bar.start / scale),
    x: bars.map((bar) => bar.duration / scale),
    text: bars.map((bar) => (bar.labelled ? plotText(bar.name) : "")),
    hovertext: bars.map((bar) => `${plotText(bar.name)}: ${duration(bar.duration)}`),
    hoverinfo: "text",
    textposition: "inside",
    insidetextanchor: "middle",
    textangle: 0,
    textfont: { color: "#10141a", size: 11 },
    // The outline keeps a bar in sight when it is narrower than a pixel.
    marker: { color: bars.map((bar) => bar.colour), line: { width: 0.5, color: bars.map((bar) => bar.colour) } },
    width: 0.8,
  };
}

const hasRoom = (name, ns, range, id) => (ns / range) * (byId(id).clientWidth - 120) > 7 * Math.min(name.length, 60);

function layerBars(network, inference, lane, start, range, id) {
  return (inference.layers ?? []).map((layer, at) => {
    const name = layerName(network, layer);
    const ns = inference.durations[at];
    return { lane, start: start + inference.offsets[at], duration: ns, name, colour: paletteAt(layer), labelled: hasRoom(name, ns, range, id) };
  });
}

function timeByLayer(inference) {
  const times = new Map([["between", inference.duration]]);
  inference.layers.forEach((layer, at) => {
    times.set(layer, (times.get(layer) ?? 0) + inference.durations[at]);
    times.set("between", times.get("between") - inference.durations[at]);
  });
  return times;
}

/** One inference beside the median one. */
function drawInference(network, inference) {
  const median = network.detail.inferences[network.detail.median];
  const title = `inference ${count(inference.number)}`;
  byId("inference-title").textContent = `Inference ${count(inference.number)} beside the median`;
  byId("inference-note").textContent =
    `${duration(inference.duration)} against ${duration(median.duration)}.` + (inference.layers ? "" : " Its layers were thinned out of this page.");
  const range = Math.max(inference.duration, median.duration);
  const [scale, unit] = unitFor(range);
  const bars = [[inference, title], [median, "median"]].flatMap(([each, lane]) => [
    { lane, start: 0, duration: each.duration, name: "inference", colour: colour("line") },
    ...layerBars(network, each, lane, 0, range, "inference").filter((bar, _, all) => all.length <= MOST_BARS / 2 || bar.duration > range / MOST_BARS),
  ]);
  const yaxis = axis("", { type: "category", autorange: "reversed", fixedrange: true });
  plot("inference", [barTrace(bars, scale)], { height: 140, barmode: "overlay", xaxis: axis(unit), yaxis });

  const [own, usual] = [inference.layers ? timeByLayer(inference) : new Map(), timeByLayer(median)];
  const rows = [...own].map(([layer, ns]) => ({ name: layer === "between" ? "(between layers)" : layerName(network, layer), ns, usual: usual.get(layer) ?? 0 }));
  const largest = rows.sort((a, b) => Math.abs(b.ns - b.usual) - Math.abs(a.ns - a.usual)).slice(0, 5);
  const columns = [
    { title: "largest differences", text: true, value: (row) => row.name },
    { title: "this", value: (row) => row.ns, show: duration },
    { title: "median", value: (row) => row.usual, show: duration },
    { title: "difference", value: (row) => row.ns - row.usual, show: (ns) => signed(ns, duration) },
  ];
  sortableTable(byId("inference-layers"), columns, largest, gapOrder);
}

/** Every network's inferences by thread. `view.range` is the stretch in sight, in ns; without it, all. */
function drawTimeline(capture, view) {
  const all = capture.networks.flatMap((network) => network.detail.inferences.map((inference) => [network, inference]));
  const whole = all.reduce(([low, high], [, each]) => [Math.min(low, each.at), Math.max(high, each.at + each.duration)], [Infinity, 0]);
  const [from, to] = view.range ?? whole;
  const [scale, unit] = unitFor(whole[1]);
  const streams = new Set(all.map(([, each]) => each.stream));
  const laneOf = (each) => `${streams.size > 1 ? `stream ${each.stream}, ` : ""}thread ${each.thread}`;
  const threads = [...new Set(all.map(([, each]) => laneOf(each)))].slice(0, 32);
  const inSight = all.filter(([, each]) => each.at < to && each.at + each.duration > from && threads.includes(laneOf(each)));
  const stride = Math.ceil(inSight.length / (MOST_BARS / 4));
  const drawn = inSight.filter((_, at) => at % stride === 0);
  const bars = drawn.map(([network, each]) => {
    const name = `${capture.networks.length > 1 ? `network ${network.number}, ` : ""}inference ${count(each.number)}`;
    return { lane: laneOf(each), start: each.at, duration: each.duration, name, colour: each.number % 2 ? "#9db4d6" : "#7f9bc7", labelled: hasRoom(name, each.duration, to - from, "timeline") };
  });
  const layers = stride > 1 ? [] : drawn
    .flatMap(([network, each]) => layerBars(network, each, `${laneOf(each)} layers`, each.at, to - from, "timeline"))
    .filter((bar) => bar.start < to && bar.start + bar.duration > from);
  const withLayers = stride <= 1 && layers.length <= MOST_BARS;
  const lanes = threads.flatMap((thread) => [thread, `${thread} layers`]);
  const ticktext = lanes.map((lane, at) => (at % 2 ? "layers" : lane));
  plot("timeline", [barTrace(withLayers ? [...bars, ...layers] : bars, scale)], {
    height: 60 + 30 * lanes.length,
    barmode: "overlay",
    xaxis: axis(`${unit} since the first inference`, { range: [from / scale, to / scale] }),
    yaxis: axis("", { type: "category", categoryarray: lanes, tickvals: lanes, ticktext, range: [lanes.length - 0.5, -0.5], fixedrange: true }),
  });
  const thinned = capture.networks.some(({ detail }) => detail.in_full < detail.count) ? " Thinned: not every inference is here." : "";
  byId("timeline-note").textContent = `Drag to zoom${withLayers ? "" : " in and see the layers"}; double-click to go back.${thinned}`;

  const show = (range) => drawTimeline(capture, Object.assign(view, { range }));
  listen("timeline", "plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) show([change["xaxis.range[0]"] * scale, change["xaxis.range[1]"] * scale]);
  });
  listen("timeline", "plotly_doubleclick", () => setTimeout(() => show(undefined)));
  const width = to - from;
  // Zooming in heads for an inference, since most of a timeline may be pauses.
  const middle = drawn.length > 0 ? drawn[drawn.length >> 1][1] : { at: from, duration: width };
  const centre = middle.duration < width ? middle.at + middle.duration / 2 : from + width / 2;
  const moves = {
    "Zoom in": [centre - width / 6, centre + width / 6],
    "Zoom out": [from - width, to + width],
    Earlier: [from - width / 2, to - width / 2],
    Later: [from + width / 2, to + width / 2],
    All: undefined,
  };
  const buttons = Object.entries(moves).flatMap(([name, range]) => [el("button", { type: "button", onclick: () => show(range) }, name), " "]);
  keepingPlace(byId("timeline-buttons"), () => byId("timeline-buttons").replaceChildren(...buttons));
}
