// The page as a whole.

const machineSection = ({ machine }) =>
  machine.length > 0 && el("section", { id: "machine" }, documentBlocks("machine", machine));
const countersSection = ({ counters }) =>
  counters.length > 0 && section("counters", "Counters", [], documentBlocks("counters", counters));

/** In order. `draw(capture, subject)` gives false if it has nothing to show. Those with a `link` are in the contents. */
const SECTIONS = [
  { draw: summarySection, needsSubject: true },
  { draw: overviewSection, needsSubject: true },
  { draw: groupsSection, needsSubject: true },
  { draw: layersSection, needsSubject: true, link: "Layers" },
  { draw: overTimeSection, link: "Over time" },
  { draw: annotationsSection, link: "Annotations" },
  { draw: threadsSection },
  { draw: machineSection },
  { draw: inferenceSection, needsSubject: true, link: "Inference" },
  { draw: timelineSection, needsSubject: true, link: "Timeline" },
  { draw: histogramSection, needsSubject: true },
  { draw: graphSection, needsSubject: true, link: "Graph" },
  { draw: countersSection },
];

function contents(sections) {
  const linkTo = (node, name) => button(name, () => goToSection(node.id), { class: "link" });
  const links = sections
    .map((node, at) => node && SECTIONS[at].link && linkTo(node, SECTIONS[at].link))
    .filter(Boolean);
  return links.length > 1 && el("nav", { id: "contents", class: "controls", "aria-label": "Go to" }, links);
}

function header(title, capture) {
  const tags = Object.entries(capture?.tags ?? {}).map(([key, value]) => ` · ${key}=${value}`);
  return el(
    "header",
    {},
    el("h1", {}, "gatord-py ", el("span", {}, title, tags)),
    live.isOn && el("span", { id: "status", role: "status", class: liveStatus() === "Live" && "good" }, liveStatus()),
    button("Light or dark", switchTheme),
  );
}

function draw() {
  const capture = currentCapture();
  const subject = currentSubject();
  if (subject) settleChoices(capture, subject);
  const sections = SECTIONS.map((each) => capture && (subject || !each.needsSubject) && each.draw(capture, subject));
  const main = el(
    "main",
    { class: Boolean(live.failure) && "stale" },
    contents(sections),
    incidentsSection(capture),
    live.isOn && state.data && clientsSection(state.data),
    state.data?.comparison && comparisonSection(state.data.comparison),
    capture && pickers(capture, subject),
    capture && remarks(capture, subject),
    sections,
  );
  const title = (shownData()?.captures ?? []).map((each) => each.title).join(" → ");
  const parts = [staleBanner(), liveNotice(), header(title, capture), main, chosenLayerBar(subject)];
  patch(byId("page"), el("div", { id: "page" }, parts));
  document.title = printable([live.failure && "Out of date", title, "gatord-py"].filter(Boolean).join(" · "));
  document.body.dataset.ready = "true";
  moveTip();
  if (state.data && !isChangingView()) writeAddress();
}
