// The one tooltip, and the outline around what it tells of.

let plotWithTip = null;

/** Outlines a part of a plot, and returns where that is on the page. */
function highlight(plot, { left, right, top, bottom }) {
  const corner = plot.getBoundingClientRect();
  const box = {
    left: corner.left + scrollX + left - 2,
    top: corner.top + scrollY + top - 2,
    width: right - left + 4,
    height: bottom - top + 4,
  };
  for (const side in box) byId("highlight").style[side] = `${box[side]}px`;
  byId("highlight").hidden = false;
  return box;
}

function hideTip() {
  plotWithTip = null;
  byId("tooltip").hidden = true;
  byId("highlight").hidden = true;
}

/** A tap shows its tooltip before the plot that had the focus loses it, so a plot hides only its own. */
function hideTipOf(plot) {
  if (plot === plotWithTip) hideTip();
}

function showTip(plot, mark) {
  if (!mark) return hideTip();
  plotWithTip = plot;
  const box = highlight(plot, mark);
  const tooltip = byId("tooltip");
  const text = printable(mark.tip());
  if (tooltip.textContent !== text) tooltip.textContent = text; // or a screen reader would repeat it
  tooltip.hidden = false;
  tooltip.style.left = 0; // so that it wraps as it would with all the room
  const centred = box.left + (box.width - tooltip.offsetWidth) / 2;
  const furthest = document.documentElement.clientWidth - tooltip.offsetWidth - 4;
  tooltip.style.left = `${clamp(centred, 4, furthest)}px`;
  tooltip.style.top = `${box.top - tooltip.offsetHeight - 6}px`;
}

/** After a draw, the mark may have moved or gone. */
function moveTip() {
  if (plotWithTip?.isConnected) plotWithTip.dispatchEvent(new Event("redrawn"));
  else if (plotWithTip) hideTip();
}
