// A long capture by the minute or the hour.

const OVERVIEW_HEIGHT = 120;

/** With the capture on disk at hand, a stretch opens in full, for the same client. Otherwise the latency plot zooms to it. */
function openStretch({ since, until, start, end }) {
  if (live.isOn && state.data.is_recording) {
    const whose = live.recorded?.window ?? { client: state.data.client };
    openRecorded({ ...whose, since, until }, { ...freshChoices(), subject: currentSubject().key });
  } else {
    setZoom("over-time", [start, end]);
    goToSection("over-time");
  }
}

function stretchTip(noun, { label, count: inferences, median_ns, p99_ns, max_ns, gap_ns }) {
  if (!inferences) return `${label}\nNo ${noun.toLowerCase()} began, in a gap of ${duration(gap_ns)}`;
  const figures = `median ${duration(median_ns)}, p99 ${duration(p99_ns)}, max ${duration(max_ns)}`;
  return `${label}\n${noun}s: ${count(inferences)}, ${figures}\nlongest gap: ${duration(gap_ns)}`;
}

function stretchBar(stretch, x, y) {
  const left = x.at(stretch.start);
  const width = Math.max(x.at(stretch.end) - left - 1, 1);
  const fill = stretch.is_worst ? "var(--bad)" : NEUTRAL;
  const bar = (ns, opacity) => svg("rect", { x: left, y: y.pixels - y.at(ns), width, height: y.at(ns), fill, opacity });
  if (!stretch.count)
    return svg("rect", { class: "empty", x: left, y: 0.5, width, height: y.pixels - 1, fill: "none", stroke: fill });
  return svg("g", { class: stretch.is_worst && "worst" }, bar(stretch.p99_ns, 0.35), bar(stretch.median_ns, 1));
}

function overviewSection(capture, { overview, noun }) {
  if (!overview) return false;
  const { stretches } = overview;
  const [heading, ...blocks] = overview.document;
  const every = Math.ceil(stretches.length / (ticksAcross() / 1.5));
  const labelled = stretches.filter((_, at) => at % every === Math.floor(every / 2));
  const ticks = labelled.map(({ start, end, label }) => ({ value: middleOf([start, end]), label }));
  const x = linearScale([stretches[0].start, stretches.at(-1).end], plotWidth(), ticks);
  const y = timeScale([0, extent(stretches.map((each) => each.p99_ns ?? 0))[1] * 1.05 + 1], OVERVIEW_HEIGHT, 4);

  const marks = stretches.map((each) => ({
    key: each.since,
    left: x.at(each.start),
    right: x.at(each.end),
    top: each.count ? y.pixels - y.at(each.p99_ns) : 0,
    bottom: y.pixels,
    atAnyHeight: true,
    tip: () => stretchTip(noun, each),
    choose: () => openStretch(each),
  }));
  return section(
    "overview",
    heading.text,
    [],
    note([
      "A bar is solid up to the median, and pale up to the p99. The worst are red. Choose one to look closer.",
      stretches.some((each) => !each.count) && `An outline means that no ${noun.toLowerCase()} began.`,
    ]),
    chartRow({ x, y, name: heading.text, shapes: stretches.map((each) => stretchBar(each, x, y)), marks }),
    axis(x, ""),
    documentBlocks("overview", blocks),
  );
}
