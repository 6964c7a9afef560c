const DEFAULT_COUNTERS = 3;
const counterChoices = new Map();

function counterGroups(capture, network) {
  const streams = network && new Set(network.detail.inferences.map((each) => each.stream));
  const groups = new Map();
  for (const series of capture.counters.series.filter((each) => !streams || streams.has(each.stream))) {
    const key = `${series.category}/${series.name}`;
    groups.set(key, [...(groups.get(key) ?? []), series]);
  }
  return groups;
}

function chosenCounters(groups, redraw) {
  // Arm NN's own counters, but for the inferences, are a blip at start-up.
  const telling = [...groups.keys()].filter((key) => !key.startsWith("ArmNN_Runtime/") || key.endsWith("Inferences run"));
  const isOn = (key) => counterChoices.get(key) ?? telling.slice(-DEFAULT_COUNTERS).includes(key);
  const toggle = (key) => (event) => {
    counterChoices.set(key, event.target.checked);
    redraw();
  };
  const boxes = [...groups].map(([key, [first]]) =>
    el("label", {}, el("input", { type: "checkbox", checked: isOn(key), onchange: toggle(key) }), ` ${first.name}`),
  );
  keepingPlace(byId("counter-picker"), () => byId("counter-picker").replaceChildren(...boxes));
  return [...groups.keys()].filter(isOn).map((key) => groups.get(key));
}

function latencyTrace(network, selected, timeScale, scale) {
  const { inferences } = network.detail;
  const streams = [...new Set(inferences.map((each) => each.stream))];
  return {
    mode: "markers",
    x: inferences.map((each) => each.at / timeScale),
    y: inferences.map((each) => each.duration / scale),
    hovertext: inferences.map((each) => `inference ${count(each.number)}: ${duration(each.duration)}`),
    hoverinfo: "text",
    marker: {
      size: inferences.map((each) => (each === selected ? 13 : inferences.length > 300 ? 5 : 8)),
      color: inferences.map((each) => (each === selected ? colour("bad") : paletteAt(streams.indexOf(each.stream)))),
      symbol: inferences.map((each) => (each.layers ? "circle" : "circle-open")),
      line: { width: 0 },
      opacity: 0.9,
    },
  };
}

/** Latency, and below it each chosen counter, on one time axis. */
function drawOverTime(capture, network, selected, select, revision) {
  const groups = chosenCounters(counterGroups(capture, network), () => drawOverTime(capture, network, selected, select, revision));
  const inferences = network?.detail.inferences ?? [];
  const [timeScale, timeUnit] = unitFor(Math.max(...inferences.map((each) => each.at), ...groups.map(([first]) => first.at.at(-1))));
  const heights = [...(network ? [240] : []), ...groups.map(() => 110)];
  byId("over-time").hidden = !network && !capture.counters.series.length;
  const whole = heights.reduce((sum, height) => sum + height, 0);
  const layout = { height: whole + 60, uirevision: revision, annotations: [], showlegend: false };
  const traces = [];
  let top = 1;
  const addPanel = (title, unit, panelTraces, more) => {
    const number = layout.annotations.length + 1;
    const name = number > 1 ? number : "";
    const bottom = Math.max(top - heights[number - 1] / whole, 0);
    layout[`yaxis${name}`] = axis(unit, { domain: [bottom, top - 26 / whole], fixedrange: true, nticks: 5, ...more });
    layout.xaxis = axis(`${timeUnit} since the first inference`, { anchor: `y${name}` });
    layout.annotations.push({ text: title, xref: "paper", yref: "paper", x: 0, y: top - 24 / whole, yanchor: "bottom", showarrow: false });
    traces.push(...panelTraces.map((trace) => ({ ...trace, yaxis: `y${name}` })));
    top = bottom;
  };
  if (network) {
    const [scale, unit] = unitFor(inferences[network.detail.median].duration);
    addPanel("<b>Latency</b>", unit, [latencyTrace(network, selected, timeScale, scale)], { rangemode: "tozero" });
  }
  for (const group of groups) {
    const cores = [...new Set(group.map((series) => series.core))].filter((core) => core !== null);
    const key = cores.slice(0, 8).map((core) => ` <span style="color:${paletteAt(core)}">core ${core}</span>`).join("");
    const lines = group.map((series) => ({
      mode: "lines",
      x: series.at.map((at) => at / timeScale),
      y: series.values,
      name: series.core === null ? "" : `core ${series.core}`,
      line: { width: 1.3, shape: series.step ? "hv" : "linear", color: paletteAt(series.core ?? 0) },
    }));
    addPanel(`<b>${plotText(group[0].name)}</b> ${plotText(group[0].units ?? "")}${key}`, "", lines, { rangemode: "tozero" });
  }
  plot("latency", traces, layout);
  listen("latency", "plotly_click", ({ points: [point] }) => network && point.curveNumber === 0 && select(inferences[point.pointIndex]));

  const notes = network ? ["Click a point to open that inference. Drag to zoom; double-click to go back."] : [];
  if (network && inferences.length < network.detail.count) {
    notes.push(`Thinned to ${count(inferences.length)} of ${count(network.detail.count)} inferences, keeping the slowest and each stretch's extremes.`);
  }
  if (network && network.detail.in_full < inferences.length) notes.push("Hollow points were thinned to their latency alone.");
  if (capture.counters.thinned) notes.push("Counters are thinned to each stretch's extremes.");
  if (capture.counters.left_out) notes.push(`${count(capture.counters.left_out)} counter series are left out.`);
  byId("latency-note").textContent = notes.join(" ");
}

/** Bin edges in a unit that suits them, and the axis to draw them on. */
function latencyAxis(histograms) {
  const all = histograms.flatMap((each) => each.edges);
  const [scale, unit] = unitFor(Math.min(...all));
  const isWide = Math.max(...all) > 10 * Math.min(...all);
  const xaxis = isWide ? axis(`${unit}, on a log scale`, { type: "log", dtick: "D2" }) : axis(unit);
  return [histograms.map((each) => each.edges.map((edge) => edge / scale)), xaxis];
}

function drawHistogram({ detail: { histogram } }) {
  const [[edges], xaxis] = latencyAxis([histogram]);
  const line = { shape: "hv", width: 1.3, color: paletteAt(0) };
  const trace = { mode: "lines", fill: "tozeroy", line, x: [edges[0], ...edges], y: [0, ...histogram.counts, 0], hoverinfo: "x+y" };
  plot("histogram", [trace], { height: 200, xaxis, yaxis: axis("inferences", { fixedrange: true }) });
}

/** Cumulative, since the two sides have different bins and counts. */
function drawBothLatencies(id, networks) {
  const [edges, xaxis] = latencyAxis(networks.map(({ detail }) => detail.histogram));
  const traces = networks.map(({ detail }, side) => {
    let sum = 0;
    const y = [0, ...detail.histogram.counts.map((each) => (sum += each) / detail.count)];
    return { name: side ? "new" : "base", mode: "lines", line: { color: paletteAt(side) }, x: edges[side], y };
  });
  plot(id, traces, { height: 200, xaxis, yaxis: axis("inferences this fast", { tickformat: ".0%", fixedrange: true }), showlegend: true });
}
