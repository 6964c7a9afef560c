// How latency is distributed.

function histogramRow(title, { histogram, count: total }, x, height) {
  const { edges, counts } = histogram;
  const y = numberScale([0, Math.max(...counts, 4) * 1.1], height, 4);
  const markOf = (inBin, bin) => ({
    key: bin,
    left: x.at(edges[bin]),
    right: x.at(edges[bin + 1]),
    top: height - Math.max(y.at(inBin), 2),
    bottom: height,
    atAnyHeight: true,
    tip: () => `${count(inBin)} of ${count(total)} took from ${duration(edges[bin])} to ${duration(edges[bin + 1])}`,
  });
  const marks = counts.map(markOf).filter((_, bin) => counts[bin] > 0);
  const shapes = marks.map(({ left, right, top }) => {
    return svg("rect", { x: left, y: top, width: Math.max(right - left - 1, 1), height: height - top, fill: NEUTRAL });
  });
  return [rowTitle(title), chartRow({ x, y, name: title, shapes, marks })];
}

/** One histogram above another, on one axis. `sides` are [title, subject]. */
function histograms(sides) {
  const [least, greatest] = extent(sides.flatMap(([, subject]) => subject.detail.histogram.edges));
  const range = [least * 0.995, greatest * 1.005]; // all may have taken the same time
  const x = (needsLogScale(range) ? logTimeScale : timeScale)(range, plotWidth(), ticksAcross());
  const rows = sides.map(([title, subject]) => histogramRow(title, subject.detail, x, 160 / sides.length));
  return el("div", {}, rows, axis(x, x.isLog ? "Latency, on a log scale" : "Latency"));
}

function histogramSection(capture, subject) {
  const { detail, noun } = subject;
  const title = subject.is_latest ? `The latest ${count(detail.count)} ${noun.toLowerCase()}s` : `${noun}s`;
  return detail.count > 1 && section("histogram", "Distribution of latency", [], histograms([[title, subject]]));
}
