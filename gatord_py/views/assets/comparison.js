function drawComparison({ comparison, captures }) {
  const tone = (verdict) => verdict.replace(" ", "-");
  const holder = byId("comparison");
  holder.hidden = false;
  holder.replaceChildren(
    el("h2", { class: tone(comparison.verdict) }, comparison.headline),
    ...comparison.differences.map((text) => el("p", { class: "warning" }, text)),
    ...comparison.notes.map((text) => el("p", { class: "note" }, text)),
  );
  const columns = [
    { title: "layer", text: true, value: (row) => row.name },
    { title: "verdict", text: true, value: (row) => row.verdict, show: (verdict) => el("span", { class: tone(verdict) }, verdict) },
    { title: "base", value: (row) => row.base_ns, show: duration },
    { title: "new", value: (row) => row.new_ns, show: duration },
    { title: "difference", value: (row) => Math.abs(row.change_ns), show: (_, row) => signed(row.change_ns, duration) },
    { title: "change", value: (row) => row.change, show: (change) => signed(change, percent) },
    { title: "95% interval", value: (row) => row.low, show: (low, row) => (low === null ? "" : `${signed(low, percent)} to ${signed(row.high, percent)}`) },
    { title: "backend", text: true, value: (row) => (row.moved ? `${row.base_backend} → ${row.backend}` : (row.backend ?? row.base_backend ?? "")) },
  ];
  for (const network of comparison.networks) {
    const [table, chart] = [el("div"), el("div", { id: `both-${network.number}` })];
    const runs = `Network ${network.number}. Runs: ${network.base_runs} before, ${network.new_runs} after.`;
    holder.append(el("p", { class: "note" }, runs), table, chart);
    sortableTable(table, columns, [{ ...network.inference, unranked: -1 }, ...network.layers], { column: 4, descending: true });
    const sides = [network.base_number, network.number].map((number, side) => captures[side].networks.find((each) => each.number === number));
    if (sides.every(Boolean)) drawBothLatencies(chart.id, sides);
  }
}
