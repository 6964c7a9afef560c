"use strict";
// Users' text enters the page only as text nodes, or through `plotText`.

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const PALETTE = ["#4c84e0", "#e8883a", "#3aa675", "#c662b0", "#8f7ee6", "#c9a227", "#35a7b8", "#d9605a"];
const paletteAt = (index) => (index < 0 ? "#8a929c" : PALETTE[index % PALETTE.length]);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}
const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function duration(ns) {
  if (ns === null || ns === undefined) return "";
  const units = ["ns", "µs", "ms", "s"];
  let step = 0;
  for (; Math.abs(ns) >= 999.5 && step < 3; step++) ns /= 1000;
  return `${step && Math.abs(ns) < 999.5 ? ns.toPrecision(3) : Math.round(ns)} ${units[step]}`;
}
const signed = (value, format) => (value === null ? "" : (value > 0 ? "+" : "") + format(value));
const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en");
const shortened = (text, most) => (text.length <= most ? text : `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}`);
// Plotly reads a subset of HTML in its labels.
const plotText = (text) => shortened(text, 60).replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`);
const layerName = (network, index) => (index < 0 ? "(unattributed)" : network.names[index]);

/** The unit that suits a time: [nanoseconds in it, its name]. */
function unitFor(ns) {
  return ns >= 2e9 ? [1e9, "s"] : ns >= 2e6 ? [1e6, "ms"] : [1e3, "µs"];
}

function axis(title, more = {}) {
  const line = colour("line");
  return { title: { text: title, standoff: 6 }, gridcolor: line, linecolor: line, zeroline: false, automargin: true, ...more };
}

function plot(id, traces, layout) {
  const themed = {
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { color: colour("soft"), family: "system-ui, sans-serif", size: 12 },
    margin: { l: 56, r: 12, t: 12, b: 40 },
    showlegend: false,
    hovermode: "closest",
    ...layout,
  };
  byId(id).style.height = `${layout.height}px`;
  return Plotly.react(id, traces, themed, { responsive: true, displayModeBar: false });
}

/** Replaces any earlier listener, since a chart outlives its data. */
function listen(id, event, listener) {
  byId(id).removeAllListeners(event);
  byId(id).on(event, listener);
}

const ROWS_AT_ONCE = 300;

/** A column is {title, value, show, text}. `order` is {column, descending}, and is updated in place. */
function sortableTable(holder, columns, rows, order, most = ROWS_AT_ONCE) {
  const again = (limit) => sortableTable(holder, columns, rows, order, limit);
  const sortBy = (index) => {
    order.descending = order.column === index ? !order.descending : !columns[index].text;
    order.column = index;
    again(most);
  };
  const { value } = columns[order.column];
  const ascending = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : (a ?? 0) - (b ?? 0));
  // Rows that must not be ranked stay at the end.
  const sorted = [...rows].sort(
    (a, b) => (a.unranked ?? 0) - (b.unranked ?? 0) || (order.descending ? -1 : 1) * ascending(value(a), value(b)),
  );
  const head = columns.map((column, index) =>
    el(
      "th",
      { scope: "col", class: column.text && "text", "aria-sort": index === order.column && (order.descending ? "descending" : "ascending") },
      el("button", { type: "button", onclick: () => sortBy(index) }, column.title),
    ),
  );
  const cell = (column, row, index) => {
    const shown = column.show ? column.show(column.value(row), row) : column.value(row);
    return el("td", { class: column.text && "text", title: index === 0 && shown }, shown);
  };
  const body = sorted.slice(0, most).map((row) => el("tr", {}, columns.map((column, index) => cell(column, row, index))));
  const scroller = el("div", { class: "scroll", tabindex: 0 }, el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)));
  const more = el("button", { type: "button", onclick: () => again(rows.length) }, `Show all ${count(rows.length)} rows`);
  keepingPlace(holder, () => holder.replaceChildren(scroller, ...(rows.length > most ? [more] : [])));
}

/** Redraws a part of the page without losing the keyboard's focus or the scroll position. */
function keepingPlace(holder, redraw) {
  const focusable = () => [...holder.querySelectorAll("button, input, select, .scroll")];
  const focused = focusable().indexOf(document.activeElement);
  const { scrollTop, scrollLeft } = holder.querySelector(".scroll") ?? {};
  redraw();
  holder.querySelector(".scroll")?.scrollTo(scrollLeft ?? 0, scrollTop ?? 0);
  focusable()[focused]?.focus({ preventScroll: true });
}
