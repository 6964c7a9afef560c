// The page's data, and what the user has chosen. A subject is a network, or a frame of several.

/** The choices that belong to one subject. `held` is for the live page: see live_zoom.js. */
function freshChoices() {
  return { subject: undefined, inference: null, layer: null, zooms: {}, held: {} };
}

const state = {
  data: null,
  side: 0, // of a comparison: 0 is the base, and 1 the new capture
  tables: {}, // by id: how each is sorted, and whether it shows all its rows
  series: {}, // by key: those that were switched on or off
  search: "",
  showsOthers: false,
  allFindings: false,
  allIncidents: false,
  ...freshChoices(),
};

function update(choices) {
  Object.assign(state, choices);
  draw();
}

const shownData = () => live.recorded?.data ?? state.data;
const currentCapture = () => shownData()?.captures[state.side];

/** A subject has a key for each load of each of its networks, so it is still found after it is loaded again. */
const findSubject = (capture, key) => capture.subjects.find((each) => each.keys.includes(key));

function currentSubject() {
  const capture = currentCapture();
  if (!capture) return undefined;
  return state.subject === undefined ? capture.subjects[0] : findSubject(capture, state.subject);
}

/** The data travels in a compact form. This lets each inference and sample stand alone, so that it can outlive the rest. */
function unpacked(data) {
  for (const capture of data.captures) {
    for (const subject of [...capture.subjects, ...capture.neighbours]) unpackDetail(subject.detail);
    for (const line of capture.series.flatMap((series) => series.lines)) {
      line.samples = line.at.map((at, row) => ({ at, value: line.values[row] }));
    }
  }
  return data;
}

/** Those that have their layers, slowest first. */
const bySlowness = (inferences) => inferences.filter((each) => each.layers).sort((a, b) => b.duration - a.duration);

function unpackDetail(detail) {
  for (const inference of detail.inferences) {
    inference.key = `${inference.stream}.${inference.network}.${inference.number}`;
    inference.kernels = inference.kernels?.map(([layer, name, offset, duration]) => {
      return { layer, name: detail.kernel_names[name], offset, duration };
    });
  }
  detail.typical = detail.inferences[detail.typical];
  detail.slowestFirst = bySlowness(detail.inferences);
}

/** A link gives only an inference's key and a layer's index, and either may be wrong. */
function settleChoices(capture, subject) {
  if (!subject.layers[state.layer]) state.layer = null;
  if (state.inference && !state.inference.layers) {
    const { inferences } = chartData("timeline", capture, subject);
    state.inference = inferences.find((each) => each.key === state.inference.key) ?? state.inference;
  }
}

/** It is held whole, since a live page's data moves on without it. */
const chosenInference = () => (state.inference?.at === undefined ? null : state.inference);
const openedInference = (subject) => chosenInference() ?? subject.detail.slowestFirst[0];
