// Latency over time, with the machine and the counters beneath it.

const MOST_IN_LEGEND = 16;
const LATENCY_HEIGHT = 220;

const timeAxisTitle = (capture) => `Time since the start${capture.started ? `, at ${capture.started}` : ""}`;

function latencyScale(inferences, deadline) {
  const [least, greatest] = extent([...inferences.map((each) => each.duration), ...(deadline ? [deadline] : [])]);
  if (needsLogScale([least, greatest]))
    return logTimeScale([Math.max(least, 1) / 1.3, greatest * 1.3], LATENCY_HEIGHT, 7);
  return timeScale([0, greatest * 1.08 + 1], LATENCY_HEIGHT, 5);
}

function latencyTip(capture, subject, inference) {
  const lines = [
    `${inferenceName(capture, subject, inference)}: ${duration(inference.duration)}`,
    `began at ${duration(inference.at)}`,
    hasNotableWait(inference) && waitInWords(subject, inference),
  ];
  return lines.filter(Boolean).join("\n");
}

function deadlineLine(deadline, x, y) {
  if (!deadline) return false;
  const level = y.pixels - y.at(deadline);
  const label = svg("text", { x: x.pixels - 4, y: level - 4 }, `deadline, ${duration(deadline)}`);
  return svg("g", { class: "deadline" }, svg("path", { d: `M0 ${level}H${x.pixels}` }), label);
}

/** `runs` are the ids of the streams, in the order of their colours. */
function latencyRow(capture, subject, inferences, runs, x) {
  const opened = openedInference(subject);
  const inSight = inferences.filter((each) => each.at >= x.from && each.at <= x.to).sort((a, b) => a.at - b.at);
  const y = latencyScale(inSight.length ? inSight : [opened], subject.deadline);
  const centre = (each) => ({ cx: x.at(each.at), cy: y.pixels - y.at(each.duration) });

  const radius = inSight.length > 300 ? 2 : 3.5;
  const points = inSight.map((each) => {
    const colour = distinctColour(runs.indexOf(each.stream));
    return svg("circle", {
      ...centre(each),
      class: "point",
      r: radius,
      stroke: colour,
      fill: each.layers ? colour : "none",
    });
  });
  const marker = svg("circle", { ...centre(opened), class: "marker", r: 7 });
  const marks = inSight.map((each) => {
    const { cx, cy } = centre(each);
    const tip = () => latencyTip(capture, subject, each);
    return { key: each.key, left: cx, right: cx, top: cy, bottom: cy, tip, choose: () => openInference(each) };
  });
  return { isLog: y.isLog, row: chartRow({ x, y, name: "Latency", shapes: [deadlineLine(subject.deadline, x, y), points, marker], marks }) };
}

function runsLegend(capture, inferences, runs, x) {
  const entries = runs.slice(0, MOST_IN_LEGEND).map((stream, at) => {
    const own = inferences.filter((each) => each.stream === stream);
    const zoomToRun = () => own.length && x.zoomTo(widened(timeTaken(own), 0.05));
    return button([swatch(distinctColour(at)), capture.clients[stream]], zoomToRun, {
      class: "link",
      title: "Zoom to this run",
    });
  });
  return runs.length > 1 && entries;
}

function latencyRows(capture, subject, inferences, runs, x) {
  const legend = runsLegend(capture, inferences, runs, x);
  if (!subject) return legend && oneTabStop("runs", rowTitle("Runs", legend));
  const { isLog, row } = latencyRow(capture, subject, inferences, runs, x);
  return [oneTabStop("runs", rowTitle(isLog ? "Latency, on a log scale" : "Latency", legend)), row];
}

function overTimeSection(capture, subject) {
  const data = chartData("over-time", capture, subject);
  const owners = subject ? data.inferences : data.series.flatMap((each) => each.lines);
  const runs = [...new Set(owners.map((each) => each.stream))].filter((stream) => stream !== null);
  const allSeries = seriesOfRuns(data.series, runs);
  if (!subject && !allSeries.length) return false;

  const sampled = allSeries.flatMap((each) => each.lines).flatMap(({ samples }) => [samples[0].at, samples.at(-1).at]);
  const bounds = extent([...data.bounds, ...sampled, ...incidentEnds(capture)]);
  const { x, buttons } = zoomable("over-time", {
    bounds,
    // Counters may run on long after the inferences.
    opening: subject ? extent([...timeTaken(subject.detail.inferences), ...incidentEnds(capture)]) : bounds,
    chosenRanges: () => [chosenInference()].filter(Boolean).map(({ at }) => [at, at]),
  });
  const notes = [
    subject && `Choose a point to open that ${subject.noun.toLowerCase()}. Drag with the mouse to zoom.`,
    ...data.thinning,
    data.remark(x),
    ...capture.series_notes,
  ];
  return section(
    "over-time",
    "Over time",
    buttons,
    el("div", { id: "latency" }, latencyRows(capture, subject, data.inferences, runs, x)),
    incidentsRow(capture, x),
    el(
      "div",
      { id: "series" },
      allSeries.filter(isSeriesShown).map((series) => seriesRows(capture, series, runs, x)),
    ),
    axis(x, timeAxisTitle(capture)),
    seriesSwitches(allSeries),
    note(notes),
  );
}
