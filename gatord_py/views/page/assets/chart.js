// A chart is a stack of rows above one axis. A row has shapes, which are drawn, and marks, which can be read:
// {key, left, right, top, bottom, atAnyHeight, tip, choose}. A mark keeps its key from one draw to the next.

const GUTTER = 58; // left of each row, for its labels
const LETTER = 7; // about the width of one
const BAR_ROW_HEIGHT = 30;

/** What a section leaves for a row, after its padding and the gutter. */
const plotWidth = () => Math.max(byId("page").clientWidth - 26 - GUTTER, 100);
const ticksAcross = () => Math.max(Math.floor(plotWidth() / 100), 3);

/** `y`, if there is one, labels the gutter; otherwise `label` does. `name` is what a screen reader says. */
function chartRow({ x, y, height = y.pixels, name, label, shapes, marks }) {
  const levels = (y?.ticks ?? []).map((tick) => ({ ...tick, at: height - y.at(tick.value) }));
  const uprights = x.ticks.map((tick) => `M${x.at(tick.value)} 0V${height}`);
  const crossbars = levels.map(({ at }) => `M0 ${at}H${x.pixels}`);
  const grid = svg("path", { class: "grid", d: [...uprights, ...crossbars].join("") });
  const labels = y ? levels : [{ label, at: height / 2 }];
  const texts = labels.map((each) => svg("text", { x: GUTTER - 6, y: each.at + 4 }, each.label));
  const plot = {
    class: "plot",
    width: x.pixels,
    height,
    tabindex: 0,
    role: "application",
    "aria-label": `${name}. The arrow keys read it.`,
    ...pointerHandlers(marks, x, height),
    ...keyHandlers(marks),
  };
  const gutter = svg("svg", { class: "gutter", width: GUTTER, height }, texts);
  return el("div", { class: "row" }, gutter, svg("svg", plot, grid, shapes));
}

const rowTitle = (title, ...more) => el("div", { class: "row-title" }, el("b", {}, title), more);

function axis(x, title) {
  const labels = x.ticks.map(({ value, label }) => {
    const half = (LETTER * label.length) / 2;
    return svg("text", { x: Math.min(x.at(value), x.pixels + 10 - half), y: 14 }, label);
  });
  return el("div", { class: "axis" }, svg("svg", { width: x.pixels, height: 18 }, labels), el("div", {}, title));
}

/** The first of the names that fits, or else the last one shortened. */
function barLabel(names, width) {
  const letters = Math.floor((width - 2) / LETTER);
  return names.find((each) => each.length <= letters) ?? (letters >= 6 && shortened(names.at(-1), letters));
}

/** Bars are {key, start, end, names, tip, colour, class, choose}, in order of time. */
function barsRow(x, name, label, bars) {
  const height = BAR_ROW_HEIGHT;
  const marks = [];
  const shapes = [];
  let drawnUpTo = -1;
  for (const bar of bars.filter((each) => each.end >= x.from && each.start <= x.to)) {
    // Cut to what is in sight, so that the label stays in sight too.
    const left = Math.max(x.at(bar.start), 0);
    const right = Math.min(x.at(bar.end), x.pixels);
    marks.push({ key: bar.key, left, right, top: 2, bottom: height - 2, tip: bar.tip, choose: bar.choose });

    const width = Math.max(right - left - 1, 1);
    const isHidden = left + width < drawnUpTo + 1;
    if (isHidden && bar.class !== "chosen") continue;
    drawnUpTo = left + width;
    const text = barLabel(bar.names, width);
    const rect = svg("rect", { x: left, y: 2, width, height: height - 4, fill: bar.colour });
    const caption = text && svg("text", { x: left + width / 2, y: 19 }, text);
    shapes.push(svg("g", { class: `bar ${bar.class ?? ""}` }, rect, caption));
  }
  return chartRow({ x, height, name, label, shapes, marks });
}
