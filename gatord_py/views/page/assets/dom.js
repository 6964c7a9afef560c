// Each draw builds the whole page afresh from `state`, and `patch` then changes only what differs.
// So focus, scroll positions and open menus survive. Users' text enters only through `el` and `svg`.

const byId = (id) => document.getElementById(id);

/** Spells out control characters, some of which would reverse the text around them. */
function printable(text) {
  const spelt = (char) => `\\u${char.codePointAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spelt);
}

/** Not through `node.onkeydown` and the like: there, a handler that happens to return false cancels the event. */
function setHandlers(node, handlers) {
  node.handlers = handlers;
  for (const type in handlers) node.addEventListener(type, runHandler);
}

function runHandler(event) {
  event.currentTarget.handlers[event.type]?.(event);
}

/** A child that is false or absent becomes empty text, so that its siblings keep their places. */
function filled(node, attributes, children) {
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (name.startsWith("on")) handlers[name.slice(2)] = value;
    else node.setAttribute(name, typeof value === "string" ? printable(value) : value);
  }
  setHandlers(node, handlers);
  for (const child of children.flat(Infinity)) node.append(child instanceof Node ? child : printable(child || ""));
  return node;
}

function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Makes `shown` look and act like `fresh`. */
function patch(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) {
    shown.replaceWith(fresh);
  } else if (fresh instanceof Text) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
  } else {
    const chosenOption = fresh instanceof HTMLSelectElement && fresh.value;
    patchAttributes(shown, fresh);
    setHandlers(shown, fresh.handlers);
    patchChildren(shown, fresh);
    if (chosenOption && shown.value !== chosenOption) shown.value = chosenOption;
  }
}

function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames()) {
    if (shown.getAttribute(name) !== fresh.getAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
  }
}

function patchChildren(shown, fresh) {
  const before = [...shown.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((child, at) => (before[at] ? patch(before[at], child) : shown.append(child)));
  for (const child of before.slice(after.length)) child.remove();
}

/** The names whose conditions hold, as a `class` attribute. */
const classes = (conditions) => Object.keys(conditions).filter((name) => conditions[name]).join(" ");

const button = (text, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, text);

function paragraphs(texts, tone) {
  return el("div", {}, texts.filter(Boolean).map((text) => el("p", { class: tone }, text)));
}

/** One paragraph of small print, from those of the sentences that apply. */
const note = (sentences) => el("p", { class: "note" }, sentences.filter(Boolean).join(" "));

function section(id, title, controls, ...content) {
  const toolbar = oneTabStop(`${id}-controls`, el("div", { class: "controls" }, controls));
  const head = el("div", { class: "head" }, el("h2", { tabindex: -1 }, title), toolbar);
  return el("section", { id }, head, ...content);
}
