// The top of a report: what to show, what to beware of, and the findings.

function picker(label, options, chosen, choose) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const select = el("select", { "aria-label": label, onchange: (event) => choose(event.target.value) }, items);
  return options.length > 1 && el("label", {}, `${label} `, select);
}

function chooseSubject(key) {
  cancelReading();
  update({ ...freshChoices(), subject: key });
}

function pickers(capture, subject) {
  const sides = shownData().captures.map((each, side) => [side, `${side ? "new" : "base"}: ${each.title}`]);
  const subjects = capture.subjects.map((each) => [each.key, each.heading]);
  return el(
    "nav",
    { class: "controls", "aria-label": "What to show" },
    picker("Capture", sides, state.side, (side) => chooseSide(Number(side))),
    picker("Network", subject ? subjects : [["", "Choose one"], ...subjects], subject?.key, chooseSubject),
  );
}

function remarks(capture, subject) {
  const isGone = state.subject !== undefined && !subject;
  return el(
    "div",
    { id: "remarks" },
    paragraphs([capture.window], "window"),
    paragraphs([...capture.warnings, isGone && "The network that you chose is not among those shown."], "warning"),
    paragraphs(capture.notes, "note"),
    capture.advice && shownData().advice !== capture.advice && el("pre", {}, capture.advice),
  );
}

function findingItem(subject, { text, layers }) {
  const link = (index) =>
    button(`Show ${shortened(layerName(subject, index), 32)}`, () => showLayer(index), { class: "link" });
  return el("li", {}, text, " ", layers.map(link));
}

function summarySection(capture, subject) {
  const shown = subject.findings.filter((each) => each.is_first || state.allFindings);
  const findings = el(
    "ul",
    { id: "findings" },
    shown.map((each) => findingItem(subject, each)),
  );
  const hidden = subject.findings.length - shown.length;
  const more =
    hidden > 0 &&
    button(`Show ${hidden} more, with less time at stake`, () => update({ allFindings: true }), { class: "link" });
  return section(
    "summary",
    subject.heading,
    [],
    paragraphs(subject.summary),
    findings,
    more,
    paragraphs(subject.notes, "note"),
  );
}
