// The bars inside one inference, for `barsRow`: its layers and its kernels. `start` is where it begins on the axis.

const rangeOf = (inference) => [inference.at, inference.at + inference.duration];
const timeTaken = (inferences) => extent(inferences.flatMap(rangeOf));
const layerName = (subject, index) => subject.layers[index]?.name ?? "(unattributed)";

/** "Inference 29", and whose it is if there are several runs. */
function inferenceName(capture, subject, inference) {
  const whose = subject.has_many_streams ? ` of ${capture.clients[inference.stream]}` : "";
  return `${subject.noun} ${count(inference.number)}${whose}`;
}

/** How a bar of this layer looks. Only the layers of the page's own subject can be chosen, and those have a `layer`. */
function asLayer(subject, index) {
  const layer = subject === currentSubject() && index >= 0 ? index : undefined;
  const tone = layer === state.layer ? "chosen" : "faded";
  return { layer, colour: paletteAt(index), class: state.layer === null ? "" : tone };
}

function layerBars(subject, inference, start) {
  return (inference.layers ?? []).flatMap((index, at) => {
    const name = layerName(subject, index);
    const ns = inference.durations[at];
    const median = subject.layers[index]?.median;
    const bar = {
      key: `${inference.key}/${at}`,
      start: start + inference.offsets[at],
      end: start + inference.offsets[at] + ns,
      names: [name, name.split(" +")[0]], // without what was fused into it
      tip: () => `${name}: ${duration(ns)}${median ? `\nits median is ${duration(median)}` : ""}`,
      ...asLayer(subject, index),
    };
    return [...outsideBar(subject, inference, at, start), bar];
  });
}

/** In a frame, the gap before an execution that is the first of its network. */
function outsideBar(subject, inference, at, start) {
  const before = subject.layers[inference.layers[at - 1]]?.network;
  const after = subject.layers[inference.layers[at]]?.network;
  if (!before || !after || before === after) return [];
  const from = inference.offsets[at - 1] + inference.durations[at - 1];
  const to = inference.offsets[at];
  const bar = {
    key: `${inference.key}/before ${at}`,
    start: start + from,
    end: start + to,
    names: ["(outside Arm NN)", "outside"],
    tip: () => `From the last layer of network ${before} to the first of network ${after}: ${duration(to - from)}`,
    colour: "#c9ced6",
  };
  return [bar];
}

function kernelBars(subject, inference, start) {
  return (inference.kernels ?? []).map((kernel, at) => ({
    key: `${inference.key}/${at}`,
    start: start + kernel.offset,
    end: start + kernel.offset + kernel.duration,
    names: [kernel.name],
    tip: () => `${kernel.name}: ${duration(kernel.duration)}\nin ${layerName(subject, kernel.layer)}`,
    ...asLayer(subject, kernel.layer),
  }));
}

/** The rows beneath an inference, in its own section and in the timeline. */
const INNER_ROWS = [
  { label: "layers", barsOf: layerBars, appliesTo: (subject) => subject.layers.length > 0 },
  { label: "kernels", barsOf: kernelBars, appliesTo: (subject) => subject.detail.kernel_names?.length > 0 },
];

const innerRowsOf = (subject) => INNER_ROWS.filter((row) => row.appliesTo(subject));
