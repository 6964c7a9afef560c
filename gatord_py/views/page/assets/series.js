// A series is one counter, or one measure of the machine. It has a line for each core, thread or run.

const SERIES_HEIGHT = 72;
const DASHES = ["none", "6 3", "1 3", "8 3 1 3", "3 3", "12 3", "1 6", "8 3 1 3 1 3"];

const isSeriesShown = (series) => state.series[series.key] ?? series.at_first;

/** Without the lines of other runs. The machine's own lines belong to none, and stay. */
function seriesOfRuns(allSeries, runs) {
  const isWanted = (line) => line.stream === null || runs.includes(line.stream);
  return allSeries.map((each) => ({ ...each, lines: each.lines.filter(isWanted) })).filter((each) => each.lines.length);
}

function seriesSwitches(allSeries) {
  const switches = allSeries.map((series) => {
    const toggle = () => update({ series: { ...state.series, [series.key]: !isSeriesShown(series) } });
    return button(series.title, toggle, { "aria-pressed": String(isSeriesShown(series)) });
  });
  const group = el(
    "div",
    { class: "switches", role: "toolbar", "aria-label": "What to show beneath the latency" },
    switches,
  );
  return oneTabStop("switches", group);
}

/** Where there are several runs, a colour is a run, as it is in the latency above. Dashes then tell its parts apart. */
function lineStyle(line, lines, runs) {
  const place = lines.filter((each) => each.stream === line.stream).indexOf(line);
  if (runs.length <= 1) return { stroke: distinctColour(lines.indexOf(line)) };
  const stroke = line.stream === null ? NEUTRAL : distinctColour(runs.indexOf(line.stream));
  return { stroke, "stroke-dasharray": DASHES[place % DASHES.length] };
}

/** A sample on either side of what is in sight carries the line to the edge. */
function samplesAround(samples, x) {
  return samples.filter((_, row) => !(samples[row + 1]?.at < x.from || samples[row - 1]?.at > x.to));
}

function seriesRow(series, title, lines, x) {
  const [least, greatest] = extent([0, ...lines.flatMap((line) => line.samples.map((each) => each.value))]);
  const y = numberScale([least, greatest > least ? greatest * 1.1 : least + 1], SERIES_HEIGHT, 3);
  const place = ({ at, value }) => [x.at(at), y.pixels - y.at(value)];

  const shapes = lines.map(({ samples, style }) => {
    const steps = samples.map(place).map(([left, top], row) => {
      if (row === 0) return `M${left} ${top}h0`;
      return series.step ? `H${left}V${top}` : `L${left} ${top}`;
    });
    return svg("path", { class: "line", d: steps.join(""), ...style });
  });
  const markOf = (line, sample) => {
    const [left, top] = place(sample);
    const name = [series.title, line.name].filter(Boolean).join(", ");
    const tip = () => `${name}: ${amount(sample.value)} ${series.unit}\nat ${duration(sample.at)}`;
    return {
      key: `${line.name}/${sample.at}`,
      left,
      right: left,
      top,
      bottom: top,
      atAnyHeight: lines.length === 1,
      tip,
    };
  };
  const isInSight = ({ at }) => at >= x.from && at <= x.to;
  const marks = lines.flatMap((line) => line.samples.filter(isInSight).map((sample) => markOf(line, sample)));
  return chartRow({ x, y, name: title, shapes, marks });
}

function seriesLegend(lines) {
  const sample = (style) =>
    svg("svg", { width: 22, height: 10 }, svg("path", { class: "line", d: "M1 5h18", ...style }));
  const named = lines.filter((line) => line.part).slice(0, MOST_IN_LEGEND);
  return named.map((line) => el("span", {}, sample(line.style), line.part));
}

function seriesRows(capture, series, runs, x) {
  const lines = series.lines.map((line) => ({
    part: line.part,
    name: [runs.length > 1 && capture.clients[line.stream], line.part].filter(Boolean).join(", "),
    style: lineStyle(line, series.lines, runs),
    samples: samplesAround(line.samples, x),
  }));
  const title = series.unit ? `${series.title} (${series.unit})` : series.title;
  const isInSight = series.lines.some(({ samples }) => overlaps([samples[0].at, samples.at(-1).at], [x.from, x.to]));
  const row = isInSight
    ? seriesRow(series, title, lines, x)
    : note(["It has no sample in this stretch. Zoom out to see it."]);
  return el("div", {}, rowTitle(title, el("span", {}, series.figures), seriesLegend(lines)), row);
}
