// The application itself: its threads, and what it marked with gatord's annotation library.

const MARKER_COLOUR = "#d9534f";

const annotationBarsOf = (lane) => [...lane.rows.flat(), ...lane.markers];

/** A name has the same colour in every row. */
const colourOfName = (name) => paletteAt([...name].reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) % 9973, 0));

function annotationBar(span, x) {
  const track = span.track ? `\non ${span.track}` : "";
  return {
    key: `${span.name}/${span.at}`,
    start: span.at,
    end: span.at + span.duration,
    names: [span.name],
    tip: () => `${span.name}: ${duration(span.duration)}\nbegan at ${duration(span.at)}${track}`,
    colour: colourOfName(span.name),
    choose: () => x.zoomTo(widened(rangeOf(span), 0.5)),
  };
}

function markersRow(markers, x) {
  const bars = markers.map(({ name, at }) => {
    const tip = () => `Marker ${name}\nat ${duration(at)}`;
    return { key: `${name}/${at}`, start: at, end: at, names: [name], tip, colour: MARKER_COLOUR };
  });
  return markers.length > 0 && barsRow(x, "Markers", "markers", bars);
}

/** The inferences that ran on a lane's thread, with their layers, to go beneath its spans. */
function inferencesBeneath(capture, subject, lane, x) {
  const isOwn = (each) => each.thread === lane.thread && lane.streams.includes(each.stream);
  const own = subject?.detail.inferences.filter(isOwn) ?? [];
  const inSight = own.filter((each) => overlaps(rangeOf(each), [x.from, x.to]));
  const hasRoom = inSight.reduce((sum, each) => sum + (each.layers?.length ?? 0), 0) <= MOST_LAYER_BARS;
  const inferences = inSight.map((each) => inferenceBar(capture, subject, each, x));
  const layers = hasRoom ? inSight.flatMap((each) => layerBars(subject, each, each.at)) : [];
  return own.length > 0 && [barsRow(x, `${subject.label} on ${lane.name}`, "Arm NN", inferences), barsRow(x, "Its layers", "layers", layers)];
}

function annotationLane(capture, subject, lane, x) {
  const title = `${lane.name} · ${capture.clients[lane.streams[0]]}`;
  const rows = lane.rows.map((row) => barsRow(x, `Spans of ${title}`, "", row.map((span) => annotationBar(span, x))));
  return el("div", { class: "lane" }, rowTitle(title), markersRow(lane.markers, x), rows, inferencesBeneath(capture, subject, lane, x));
}

function annotationsSection(capture, subject) {
  const { lanes, is_thinned: isThinned, tables } = capture.annotations;
  if (!lanes.length) return false;
  const bounds = timeTaken(lanes.flatMap(annotationBarsOf));
  const { x, buttons } = zoomable("annotations", { bounds, opening: bounds, chosenRanges: () => [] });
  return section(
    "annotations",
    "Annotations",
    buttons,
    documentBlocks("spans", tables),
    el("div", {}, lanes.map((lane) => annotationLane(capture, subject, lane, x))),
    axis(x, timeAxisTitle(capture)),
    note([
      "Choose a span, or drag with the mouse, to zoom in.",
      isThinned && "Only the latest and the longest are drawn, so a gap need not be a pause. A window or a trace has them all.",
    ]),
  );
}

function threadsSection(capture) {
  return capture.threads.length > 0 && section("threads", "Threads", [], documentBlocks("threads", capture.threads));
}
