// The comparison of two captures. Each of its tables has a `pair`: its subject's keys in the base and the new capture.
// A layer's row has `layers`: that layer's index on each side, or null on a side that lacks it.

/** The tables come worst first. */
const worstPair = () => state.data.comparison.find((block) => block.pair)?.pair;

function chooseSide(side) {
  const subject = currentSubject();
  const block = state.data.comparison.find((each) => subject?.keys.includes(each.pair?.[state.side]));
  const layer = block?.rows.find((row) => row.layers?.[state.side] === state.layer)?.layers[side];
  update({ ...freshChoices(), side, subject: block?.pair[side], layer: state.layer === null ? null : (layer ?? null) });
}

function showComparedLayer(subject, side, index) {
  if (subject !== currentSubject()) update({ ...freshChoices(), side, subject: subject.key });
  showLayer(index);
}

function comparisonTable(id, block) {
  if (!block.pair) return table(id, block, (row) => plainRow(block.columns, row)); // the annotations'
  const subjects = state.data.captures.map((capture, side) => findSubject(capture, block.pair[side]));
  const drawRow = ({ cells, tone, layers = [null, null] }) => {
    const [name, ...figures] = cells;
    const side = layers[state.side] === null ? 1 - state.side : state.side;
    const subject = subjects[side];
    if (!subject || layers[side] === null) return plainRow(block.columns, { cells, tone });
    const link = button(name, () => showComparedLayer(subject, side, layers[side]), { class: "link" });
    const isChosen = subject === currentSubject() && layers[side] === state.layer;
    return plainRow(block.columns, { cells: [link, ...figures], tone: isChosen ? `${tone} chosen` : tone });
  };
  const [base, fresh] = subjects;
  return el(
    "div",
    {},
    table(id, block, drawRow),
    base &&
      fresh &&
      histograms([
        ["Base", base],
        ["New", fresh],
      ]),
  );
}

const comparisonSection = (blocks) =>
  el("section", { id: "comparison" }, documentBlocks("comparison", blocks, comparisonTable));
