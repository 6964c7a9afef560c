// Reading a chart's row by mouse, finger or keys. All three move one cursor, `plot.cursor`.
// It is a mark's key and not its place, since a zoom or an update changes which marks there are.

const REACH = 24; // how far the pointer may be from a mark
const LEAST_DRAG = 5;

function nearestMark(marks, [x, y]) {
  let nearest;
  let least = REACH;
  for (const mark of marks) {
    const across = Math.max(mark.left - x, x - mark.right, 0);
    const down = mark.atAnyHeight ? 0 : Math.max(mark.top - y, y - mark.bottom, 0);
    const distance = Math.hypot(across, down);
    if (distance <= least) {
      nearest = mark;
      least = distance;
    }
  }
  return nearest;
}

function pointAt(plot, mark) {
  if (mark) plot.cursor = mark.key;
  showTip(plot, mark);
}

/** Only a mouse zooms by dragging: a finger must be able to scroll the page. */
function pointerHandlers(marks, x, height) {
  function place(event) {
    const { left, top } = event.currentTarget.getBoundingClientRect();
    return [clamp(event.clientX - left, 0, x.pixels), event.clientY - top];
  }
  function draggedRange(event) {
    const ends = [event.currentTarget.dragStart, place(event)[0]];
    return Math.abs(ends[0] - ends[1]) > LEAST_DRAG ? extent(ends) : null;
  }
  return {
    onpointerdown(event) {
      if (!x.zoomTo || event.pointerType !== "mouse" || event.button) return;
      event.currentTarget.dragStart = place(event)[0];
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      const range = draggedRange(event);
      if (range) {
        hideTip();
        highlight(event.currentTarget, { left: range[0], right: range[1], top: 0, bottom: height });
      } else if (event.pointerType === "mouse") {
        pointAt(event.currentTarget, nearestMark(marks, place(event)));
      }
    },
    onpointerup(event) {
      if (event.button) return;
      const plot = event.currentTarget;
      const range = draggedRange(event);
      plot.dragStart = undefined;
      if (range) {
        hideTip();
        x.zoomTo(range.map(x.valueAt));
      } else {
        const mark = nearestMark(marks, place(event));
        pointAt(plot, mark);
        mark?.choose?.();
      }
    },
    onpointerleave(event) {
      if (event.pointerType === "mouse") hideTipOf(event.currentTarget);
    },
  };
}

function keyHandlers(marks) {
  const placeOfCursor = (plot) => marks.findIndex((mark) => mark.key === plot.cursor);
  return {
    onkeydown(event) {
      const plot = event.currentTarget;
      const at = placeOfCursor(plot);
      const next = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: marks.length - 1, Enter: at }[event.key];
      if (event.key === "Escape") hideTip();
      if (next === undefined || !isPlainKey(event)) return;
      event.preventDefault();
      pointAt(plot, marks[clamp(next, 0, marks.length - 1)]);
      if (event.key === "Enter") marks[at]?.choose?.();
    },
    onblur: (event) => hideTipOf(event.currentTarget),
    onredrawn: (event) => showTip(event.currentTarget, marks[placeOfCursor(event.currentTarget)]),
  };
}
