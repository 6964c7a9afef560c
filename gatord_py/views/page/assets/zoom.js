// Zooming a chart's time axis. A range is [from, to], in ns.

const NARROWEST_ZOOM = 20;

/** With no range, the chart goes back to how it opened. */
function setZoom(chart, range) {
  state.zooms[chart] = range;
  holdStretch(chart);
  draw();
}

function widened([from, to], share) {
  const margin = Math.max((to - from) * share, NARROWEST_ZOOM / 2);
  return [from - margin, to + margin];
}

const overlaps = ([from, to], [otherFrom, otherTo]) => from <= otherTo && to >= otherFrom;
const middleOf = ([from, to]) => (from + to) / 2;

/** Moves a range, and if need be narrows it, to lie within the limits. */
function fitted([from, to], [low, high]) {
  const width = clamp(to - from, NARROWEST_ZOOM, high - low);
  const left = clamp(from, low, high - width);
  return [left, left + width];
}

/** The middle of what is in sight of the range that lies nearest to the middle of the view. */
function zoomCentre(view, chosenRanges) {
  const middle = middleOf(view);
  const distance = ([from, to]) => Math.abs(clamp(middle, from, to) - middle);
  const [nearest] = chosenRanges.filter((range) => overlaps(range, view)).sort((a, b) => distance(a) - distance(b));
  return nearest ? middleOf(nearest.map((end) => clamp(end, ...view))) : middle;
}

/**
 * A time scale, `x`, that the user can zoom within `bounds`, and its `buttons`. Until they do, it shows `opening`.
 * `chosenRanges(view)` says where the things are that "Zoom in" must keep in sight.
 */
function zoomable(chart, { bounds, opening, chosenRanges }) {
  const zoom = state.zooms[chart];
  const [from, to] = zoom ?? widened(opening, 0.01);
  // The zoom itself is always within the limits, so it stays where it is as live data moves on.
  const [low, high] = extent([...widened(bounds, 0.01), from, to]);
  const width = to - from;

  const zoomTo = (range) => setZoom(chart, fitted(range, [low, high]));
  const zoomIn = () => {
    const centre = zoomCentre([from, to], chosenRanges([from, to]));
    zoomTo([centre - width / 4, centre + width / 4]);
  };
  const move = (name, act, isDone) => button(name, () => isDone || act(), { "aria-disabled": isDone });
  const buttons = [
    move("Zoom in", zoomIn, width <= NARROWEST_ZOOM),
    move("Zoom out", () => zoomTo([from - width / 2, to + width / 2]), width >= high - low - 1),
    move("Earlier", () => zoomTo([from - width / 2, to - width / 2]), from <= low),
    move("Later", () => zoomTo([from + width / 2, to + width / 2]), to >= high - 1),
    move("Reset", () => setZoom(chart, undefined), !zoom),
  ];
  return { x: { ...timeScale([from, to], plotWidth(), ticksAcross()), zoomTo }, buttons };
}
