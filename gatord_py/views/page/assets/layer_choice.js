// Choosing a layer. It is known everywhere by its index in `subject.layers`, since two layers can share a name.

/** Marks it, and leaves the page where it is. Choosing the chosen layer again lets it go. */
function toggleLayer(index) {
  update({ layer: state.layer === index ? null : index });
  revealLayerInLists();
}

/** Chooses it, and brings its details on screen. */
function showLayer(index) {
  if (!layerMatches(currentSubject().layers[index])) clearSearch();
  update({ layer: index });
  revealLayerInLists();
  const rowAndDetails = byId("layer-details").closest("tbody") ?? byId("layer-details");
  rowAndDetails.querySelector("button")?.focus({ preventScroll: true });
  rowAndDetails.scrollIntoView({ block: "nearest" });
}

function revealLayerInLists() {
  for (const row of document.querySelectorAll("#layers tr.chosen, #graph .chosen")) {
    revealInItsBox(row.closest("tbody") ?? row);
  }
}

/** Unlike `scrollIntoView`, this leaves the page itself where it is. */
function revealInItsBox(node) {
  const box = node.closest(".scroll");
  const inner = node.getBoundingClientRect();
  const outer = box.getBoundingClientRect();
  const roomAbove = inner.top - outer.top - (box.querySelector("thead")?.offsetHeight ?? 0);
  const overflow = Math.max(inner.bottom - outer.top - box.clientHeight, 0);
  box.scrollTop += Math.min(roomAbove, overflow);
}

function layerButton(name, index, choose) {
  return button(name, () => choose(index), { class: "link", "aria-pressed": String(state.layer === index) });
}

/** It stays at the foot of the screen, since a layer can be chosen far from its details. */
function chosenLayerBar(subject) {
  const layer = subject?.layers[state.layer];
  if (!layer) return false;
  const figures = [percent(layer.share), layer.median !== null && `median ${duration(layer.median)}`].filter(Boolean);
  return el(
    "aside",
    { id: "chosen-layer", "aria-label": "The chosen layer" },
    el("div", {}, el("b", {}, shortened(layer.name, 80)), " ", el("span", { class: "note" }, figures.join(", "))),
    button("Details", () => showLayer(state.layer)),
    button("Clear", () => update({ layer: null })),
  );
}
