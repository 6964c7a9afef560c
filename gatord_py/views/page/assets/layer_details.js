// What is known of one layer: the spread of its times, its facts, its connections, and its kernels and functions.

const MOST_CONNECTIONS = 12;

const fact = (label, content) => el("div", {}, el("dt", {}, label), el("dd", {}, content));

function sparkline(counts) {
  const tallest = Math.max(...counts, 1);
  const bars = counts.map((n, bin) => (n ? `M${bin * 5} 18v${-Math.max(1.5, (18 * n) / tallest)}h4V18z` : ""));
  const picture = { width: 80, height: 18, role: "img", "aria-label": "Its times, from min to max" };
  return svg("svg", picture, svg("path", { d: bars.join("") }));
}

function connections(label, subject, indices) {
  const distinct = [...new Set(indices)];
  const links = distinct.slice(0, MOST_CONNECTIONS).map((index, at) => {
    return [at > 0 && ", ", button(subject.layers[index].name, () => showLayer(index), { class: "link" })];
  });
  const more = distinct.length > links.length && ` and ${count(distinct.length - links.length)} more`;
  return distinct.length > 0 && fact(label, [links, more]);
}

function layerDetails(subject, index) {
  const { facts, parts, histogram, least, greatest, inputs } = subject.layers[index];
  const consumers = subject.layers.flatMap((layer, at) => (layer.inputs.includes(index) ? [at] : []));
  const spread =
    greatest !== null && fact("Its times", [`${duration(least)} `, sparkline(histogram), ` ${duration(greatest)}`]);
  return el(
    "div",
    { id: "layer-details" },
    el(
      "dl",
      {},
      spread,
      facts.map(([label, text]) => fact(label, text)),
    ),
    el("dl", { id: "connections" }, connections("Fed by", subject, inputs), connections("Feeds", subject, consumers)),
    documentBlocks("layer-parts", parts),
  );
}
