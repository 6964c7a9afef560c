// What a zoomed chart draws. On a live page each update is thinned afresh, and old inferences leave the server's memory.
// So a zoomed chart holds on to what it had, in `state.held`, and asks the server for its stretch in full.

const STRETCH_DELAY_MS = 250; // several presses of a button make one request
const NOT_ON_DISK =
  "Older inferences have left the server's memory, so only those that this page held are drawn. " +
  "With -o, the server would read them from the disk.";

const stretchRequests = {}; // the AbortController of each chart's latest

/** `upper`, and what `lower` has before and after it. Both are lists of inferences, or of samples. */
function overlaid(upper, lower) {
  const [from, to] = extent(upper.map((each) => each.at));
  const keys = new Set(upper.map((each) => each.key).filter(Boolean));
  const rest = lower.filter((each) => (each.at < from || each.at > to) && !keys.has(each.key));
  return [...upper, ...rest].sort((a, b) => a.at - b.at);
}

function overlaidSeries(upper, lower) {
  return lower.map((series) => {
    const upperLines = upper.find((each) => each.key === series.key)?.lines ?? [];
    const lines = series.lines.map((line) => {
      const samples = upperLines.find((each) => each.part === line.part)?.samples ?? [];
      return { ...line, samples: overlaid(samples, line.samples) };
    });
    return { ...series, lines };
  });
}

function overlaidData(upper, lower) {
  const inferences = overlaid(upper.inferences, lower.inferences);
  return { ...upper, inferences, series: overlaidSeries(upper.series, lower.series) };
}

function dataOf(capture, subject) {
  return { inferences: subject?.detail.inferences ?? [], series: capture.series, thinning: subject?.thinning ?? [] };
}

/** With the chosen inference, whatever thinning has done to it. */
function withChosen(inferences) {
  const chosen = chosenInference();
  if (!chosen || inferences.includes(chosen)) return inferences;
  return [...inferences.filter((each) => each.key !== chosen.key), chosen].sort((a, b) => a.at - b.at);
}

/** {inferences, series, thinning}; `bounds`, the times that a zoom may reach; and `remark(x)`, on what is missing. */
function chartData(chart, capture, subject) {
  const held = state.held[chart];
  const latest = dataOf(capture, subject);
  const data = held ? overlaidData(held, latest) : latest;
  const inferences = subject ? withChosen(data.inferences) : [];
  const isRestOnDisk = subject?.is_latest && state.data.is_recording;
  const bounds = [...(subject ? timeTaken(inferences) : []), ...(isRestOnDisk ? [0] : [])];
  const remark = (x) => Boolean(held) && subject?.is_latest && x.from < timeTaken(latest.inferences)[0] && held.remark;
  return { ...data, inferences, bounds, remark };
}

/** Call it when a chart's zoom has changed. */
function holdStretch(chart) {
  stretchRequests[chart]?.abort();
  const capture = currentCapture();
  const subject = currentSubject();
  if (!live.isOn || live.recorded || !capture || !state.zooms[chart]) {
    delete state.held[chart];
    return;
  }
  const { inferences, series } = chartData(chart, capture, subject);
  const held = { ...dataOf(capture, subject), inferences, series, remark: "" };
  state.held[chart] = held;
  if (!subject?.is_latest && !subject?.thinning.length) return; // it has all that there is

  held.remark = state.data.is_recording ? "Reading this stretch from the disk…" : NOT_ON_DISK;
  stretchRequests[chart] = new AbortController();
  const { signal } = stretchRequests[chart];
  setTimeout(() => fetchStretch(chart, held, subject, signal), STRETCH_DELAY_MS);
}

async function fetchStretch(chart, held, subject, signal) {
  if (state.held[chart] !== held) return;
  const [from, to] = state.zooms[chart];
  const longest = subject.detail.slowestFirst[0].duration; // one that began earlier may reach into the stretch
  const fields = { client: state.data.client, from: Math.floor(from - longest), to: Math.ceil(to + longest) };
  try {
    const answer = await fetchPage("page/stretch", fields, signal);
    const [capture] = answer.captures;
    // In a short stretch, a frame's networks may not be recognised as one.
    const own = capture.subjects.find(
      (each) => each.keys.some((key) => subject.keys.includes(key)) && each.noun === subject.noun,
    );
    const { inferences, series, thinning } = overlaidData(dataOf(capture, own), held);
    Object.assign(held, { inferences, series });
    if (answer.is_whole && own) Object.assign(held, { thinning, remark: "" });
    else if (state.data.is_recording) held.remark = "The capture on disk has no inference in this stretch.";
  } catch (error) {
    if (signal.aborted) return;
    held.remark = `This stretch could not be read. ${explained(error)}`;
  }
  draw();
}
