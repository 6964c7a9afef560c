// Every inference on one clock, with a lane for each thread.

const MOST_LANES = 32;
const MOST_LAYER_BARS = 4000;

/** A lane is one thread's inferences of one subject: {title, subject, inferences}. */
function lanesOf(capture, subject, inferences) {
  const lanes = new Map();
  for (const inference of inferences) {
    const thread = inference.thread === "0" ? "" : ` · thread ${inference.thread}`; // the built-in profiler names none
    const title = `${subject.label} · ${capture.clients[inference.stream]}${thread}`;
    if (!lanes.has(title)) lanes.set(title, { title, subject, inferences: [] });
    lanes.get(title).inferences.push(inference);
  }
  return [...lanes.values()];
}

function inferenceBar(capture, subject, inference, x) {
  const isCurrent = subject === currentSubject();
  const [start, end] = rangeOf(inference);
  return {
    key: inference.key,
    start,
    end,
    names: [`${subject.noun} ${count(inference.number)}`, count(inference.number)],
    tip: () => `${inferenceName(capture, subject, inference)}: ${duration(inference.duration)}`,
    colour: "#a9bad4",
    class: isCurrent && inference.key === openedInference(subject).key ? "chosen" : "",
    choose: () => (isCurrent ? openInference(inference) : x.zoomTo(widened([start, end], 0.25))),
  };
}

/** Choosing a bar inside an inference chooses its layer and that inference too, and zooms to the bar. */
function zoomingBar(bar, inference, x) {
  function choose() {
    if (bar.layer !== undefined) Object.assign(state, { layer: bar.layer, inference });
    x.zoomTo(widened([bar.start, bar.end], 1));
    revealLayerInLists();
  }
  return { ...bar, choose };
}

/** If there are too many bars to draw, only the chosen inference has its own. */
function laneRows(capture, { title, subject, inferences }, x, showsLayers) {
  const inDetail = inferences.filter((each) => showsLayers || each === chosenInference());
  const innerRows = innerRowsOf(subject).map(({ label, barsOf }) => {
    const barsIn = (each) => barsOf(subject, each, each.at).map((bar) => zoomingBar(bar, each, x));
    return barsRow(x, `The ${label} of ${title}`, label, inDetail.flatMap(barsIn));
  });
  const bars = inferences.map((each) => inferenceBar(capture, subject, each, x));
  return el("div", { class: "lane" }, rowTitle(title), barsRow(x, title, "", bars), innerRows);
}

/** Where the chosen layer ran: in the chosen inference if that is in sight. With no layer, the inference itself. */
function chosenInTimeline(subject, inferences, view) {
  const chosen = [chosenInference()].filter(Boolean);
  const rangesIn = (some) =>
    some
      .filter((each) => overlaps(rangeOf(each), view))
      .flatMap((each) => layerBars(subject, each, each.at))
      .filter((bar) => bar.layer === state.layer)
      .map((bar) => [bar.start, bar.end])
      .filter((range) => overlaps(range, view));
  return [rangesIn(chosen), rangesIn(inferences)].find((ranges) => ranges.length) ?? chosen.map(rangeOf);
}

function timelineSection(capture, subject) {
  const data = chartData("timeline", capture, subject);
  const others = [...capture.subjects, ...capture.neighbours].filter((each) => each !== subject);
  const shownOthers = state.showsOthers ? others : [];
  const otherLanes = shownOthers.flatMap((each) => lanesOf(capture, each, each.detail.inferences));
  const allLanes = [...lanesOf(capture, subject, data.inferences), ...otherLanes];

  const opening = timeTaken([subject, ...shownOthers].flatMap((each) => each.detail.inferences));
  const { x, buttons } = zoomable("timeline", {
    bounds: extent([...opening, ...data.bounds]),
    opening,
    chosenRanges: (view) => chosenInTimeline(subject, data.inferences, view),
  });
  const isInSight = (inference) => overlaps(rangeOf(inference), [x.from, x.to]);
  const lanes = allLanes
    .slice(0, MOST_LANES)
    .map((lane) => ({ ...lane, inferences: lane.inferences.filter(isInSight) }));
  const inSight = lanes.flatMap((lane) => lane.inferences);
  const layerBarCount = inSight.reduce((sum, each) => sum + (each.layers?.length ?? 0), 0);
  const showsLayers = inSight.length <= 3 || layerBarCount <= MOST_LAYER_BARS;

  const gaps = [data.thinning.length > 0 && "The page was thinned, so a gap here need not be a pause.", data.remark(x)];
  const notes = [
    inSight.length === 0 && !gaps.some(Boolean) && "Nothing ran in this stretch.",
    `Choose a bar, or drag with the mouse, to zoom in${showsLayers ? "" : " and see the layers"}.`,
    ...gaps,
    lanes.length < allLanes.length && `Only ${lanes.length} of ${count(allLanes.length)} lanes are drawn.`,
  ];
  const toggleOthers = () => update({ showsOthers: !state.showsOthers });
  const othersButton = button("Other networks too", toggleOthers, { "aria-pressed": String(state.showsOthers) });
  return section(
    "timeline",
    "Timeline",
    [others.length > 0 && othersButton, buttons],
    el(
      "div",
      {},
      lanes.map((lane) => laneRows(capture, lane, x, showsLayers)),
    ),
    axis(x, timeAxisTitle(capture)),
    note(notes), // below the rows, which must not move under a finger when it changes
  );
}
