const SHARE_COLUMN = 1;
const layerOrder = { column: SHARE_COLUMN, descending: true };

function sparkline(counts) {
  const tallest = Math.max(...counts, 1);
  const bars = counts.map((n, bin) => (n ? `M${bin * 5} 18v${-Math.max(1.5, (18 * n) / tallest)}h4V18z` : "")).join("");
  return svg("svg", { width: 80, height: 18, role: "img", "aria-label": "From min to max, on a log scale" }, svg("path", { d: bars }));
}

function drawLayers(network) {
  const wanted = byId("search").value.toLowerCase();
  const all = [...network.layers, ...network.others].map((row, at) => ({ ...row, at, unranked: row.enqueue_only }));
  const rows = all.filter((row) => [row.name, row.op, row.backend].some((text) => text?.toLowerCase().includes(wanted)));
  const largest = Math.max(...all.map((row) => row.share));
  const time = (name) => ({ title: name, value: (row) => row[`${name}_ns`], show: duration });
  const columns = [
    { title: "layer", text: true, value: (row) => row.name },
    { title: "share", value: (row) => row.share, show: (share) => el("span", { class: "share", style: `--fill:${(100 * share) / largest}%` }, percent(share)) },
    { title: "backend", text: true, value: (row) => (row.backend ?? "") + (row.enqueue_only ? " (enqueue)" : "") },
    { title: "order", value: (row) => -row.at, show: (_, row) => (row.kind === "layer" ? String(row.at + 1) : "") },
    { title: "count", value: (row) => row.count, show: count },
    ...["min", "median", "p90", "p99", "max", "mean"].map(time),
    {
      title: "distribution",
      value: (row) => row.max_ns / (row.min_ns || 1),
      show: (_, row) => (row.kind === "layer" ? sparkline(network.detail.layer_histograms[row.index]) : ""),
    },
  ];
  sortableTable(byId("layers"), columns, rows, layerOrder);
}
