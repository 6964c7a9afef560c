// One inference beside a typical one, and why they differ. A frame is drawn as an inference is.

const LARGEST_DIFFERENCES = 5;
const NOTABLE_WAIT = 0.02; // of an inference's time

function openInference(inference) {
  state.inference = inference;
  setZoom("timeline", widened(rangeOf(inference), 0.25));
}

const waitOf = (inference) => inference.waited ?? 0;
const hasNotableWait = (inference) => waitOf(inference) > NOTABLE_WAIT * inference.duration;

function waitInWords(subject, inference) {
  return `waited for a core for ${subject.detail.waits_are_exact ? "" : "about "}${duration(inference.waited)}`;
}

/** Whether waiting for a core made most of the difference between the two. */
function wasPreempted(opened, typical) {
  const slowerBy = opened.duration - typical.duration;
  return hasNotableWait(opened) && slowerBy > 0 && waitOf(opened) - waitOf(typical) >= slowerBy / 2;
}

function waitRemark(subject, opened, typical) {
  if (!hasNotableWait(opened)) return false;
  const waited = waitInWords(subject, opened);
  if (!wasPreempted(opened, typical)) return el("p", { id: "wait" }, `It ${waited}. The layers' times include that.`);
  const text =
    `It was preempted: it ${waited}, and was ${duration(opened.duration - typical.duration)} slower than a typical ` +
    "one. A wait counts in the time of whichever layer it interrupts, so it does not show that a layer is slow.";
  return el("p", { id: "wait", class: "warning" }, text);
}

function freezeRemark({ frozen }) {
  const text = "It froze. A freeze counts in whichever layer it interrupts, so it does not show that a layer is slow.";
  return frozen && el("p", { id: "freeze", class: "warning" }, text);
}

function usageRemark({ usage }) {
  if (!usage) return false;
  const [cpu, slept, preempted, minorFaults, majorFaults, firstCore, lastCore] = usage;
  const cores = firstCore === lastCore ? `core ${firstCore}` : `core ${firstCore}, then core ${lastCore}`;
  const text =
    `Its thread ran for ${duration(cpu)}${firstCore < 0 ? "" : ` on ${cores}`}. Times put off its core: ${count(preempted)}. ` +
    `Times asleep: ${count(slept)}. Page faults: ${count(minorFaults + majorFaults)}.`;
  return el("p", { id: "usage" }, text);
}

/** Each layer is set against its own median, which is the one in the table of layers. */
function differencesTable(subject, inference, title) {
  const spent = new Map();
  inference.layers.forEach((index, at) => spent.set(index, (spent.get(index) ?? 0) + inference.durations[at]));
  const layers = [...spent]
    .filter(([index]) => index >= 0)
    .map(([index, ns]) => ({ index, name: layerName(subject, index), ns, median: subject.layers[index].median }));
  const others = subject.other_times.map(({ key, name, median }) => ({ name, ns: inference[key] ?? 0, median }));
  const size = (row) => Math.abs(row.ns - row.median);
  const rows = [...layers, ...others].sort((a, b) => size(b) - size(a)).slice(0, LARGEST_DIFFERENCES);

  const columns = [{ title, text: true }, { title: "difference" }, { title: "this time" }, { title: "median" }];
  const drawRow = ({ index, name, ns, median }) => {
    const label = index === undefined ? name : layerButton(name, index, toggleLayer);
    const difference = (ns > median ? "+" : "") + duration(ns - median);
    const cells = [label, difference, duration(ns), duration(median)];
    return plainRow(columns, { cells, tone: index === state.layer && "chosen" });
  };
  return table("differences", { columns, rows }, drawRow);
}

function differences(subject, opened, typical) {
  if (!opened.layers) return note(["Its layers were left out, to keep this page small."]);
  const cause = opened.frozen ? "freeze" : wasPreempted(opened, typical) && "wait";
  const title = cause ? `where the ${cause} fell` : "largest differences";
  return subject.detail.count > 1 && differencesTable(subject, opened, title);
}

function inferenceRows(capture, subject, inference, x) {
  const name = inferenceName(capture, subject, inference);
  const isTypical = inference.key === subject.detail.typical.key && subject.detail.count > 1;
  const choosable = (bar) => ({ ...bar, choose: () => bar.layer !== undefined && toggleLayer(bar.layer) });
  const rows = innerRowsOf(subject).map(({ label, barsOf }) => {
    return barsRow(x, `The ${label} of ${name}`, label, barsOf(subject, inference, 0).map(choosable));
  });
  return [rowTitle(isTypical ? `${name}, a typical one` : name, el("span", {}, duration(inference.duration))), rows];
}

function inferenceTitle(capture, subject, opened) {
  const { slowestFirst, count: total } = subject.detail;
  const name = inferenceName(capture, subject, opened);
  if (total === 1 || opened.key !== slowestFirst[0].key) return name;
  return subject.is_latest ? `${name}, the slowest of the latest ${count(total)}` : `${name}, the slowest`;
}

/** They step through the points of the latency plot that have their layers. */
function stepButtons(capture, subject, opened) {
  const slowestFirst = bySlowness(chartData("over-time", capture, subject).inferences);
  const rank = slowestFirst.findIndex((each) => each.key === opened.key);
  const firstFaster = rank < 0 ? slowestFirst.filter((each) => each.duration >= opened.duration).length : rank + 1;
  const step = (name, next) => button(name, () => next && openInference(next), { "aria-disabled": !next });
  return [step("Slower", slowestFirst[(rank < 0 ? firstFaster : rank) - 1]), step("Faster", slowestFirst[firstFaster])];
}

function inferenceSection(capture, subject) {
  const opened = openedInference(subject);
  const { typical } = subject.detail;
  const x = timeScale([0, Math.max(opened.duration, typical.duration, 1)], plotWidth(), ticksAcross());
  const shown = opened.key === typical.key ? [typical] : [opened, typical];
  return section(
    "inference",
    inferenceTitle(capture, subject, opened),
    subject.detail.count > 1 && stepButtons(capture, subject, opened),
    freezeRemark(opened),
    waitRemark(subject, opened, typical),
    usageRemark(opened),
    el(
      "div",
      {},
      shown.map((each) => inferenceRows(capture, subject, each, x)),
    ),
    axis(x, "Time since it began"),
    differences(subject, opened, typical),
  );
}
