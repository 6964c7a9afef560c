const REFRESH_MS = 1500;
const state = { data: JSON.parse(byId("data").textContent), capture: -1, network: null, inference: null, timeline: {} };
const isLive = state.data === null;

const currentCapture = () => state.data.captures.at(state.capture);
function currentNetwork() {
  const { networks } = currentCapture();
  return networks.find((each) => each.number === state.network) ?? networks.at(isLive ? -1 : 0);
}

function picker(label, options, chosen, choose) {
  const onchange = (event) => {
    choose(Number(event.target.value));
    Object.assign(state, { inference: null, timeline: {} });
    draw();
  };
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return options.length > 1 ? [el("label", {}, `${label} `, el("select", { onchange }, items))] : [];
}

function drawHead(capture, network) {
  const { captures } = state.data;
  const tags = Object.entries(capture.tags).map(([key, value]) => ` · ${key}=${value}`).join("");
  byId("title").textContent = captures.map((each) => each.title).join(" → ") + tags;
  const pickers = [
    ...picker("Capture", captures.map((each, at) => [at, `${at ? "new" : "base"}: ${each.title}`]), captures.indexOf(capture), (at) => (state.capture = at)),
    ...picker("Network", capture.networks.map((each) => [each.number, `${each.number}: ${each.process}`]), network?.number, (number) => (state.network = number)),
  ];
  if (!(isLive && byId("pickers").contains(document.activeElement))) {
    keepingPlace(byId("pickers"), () => byId("pickers").replaceChildren(...pickers));
  }
  const nothing = network ? [] : [isLive ? "Waiting for an inference." : "This capture has no complete inference."];
  byId("remarks").replaceChildren(
    ...capture.warnings.map((text) => el("p", { class: "warning" }, text)),
    ...[...capture.notes, ...nothing].map((text) => el("p", { class: "note" }, text)),
  );
  for (const section of document.querySelectorAll(".of-network")) section.hidden = !network;
  if (!network) return;
  byId("network-title").textContent = `Network ${network.number}: ${network.process}`;
  byId("findings").replaceChildren(...network.findings.map((text) => el("li", {}, text)));
  byId("summary").replaceChildren(...[...network.summary, ...network.notes].map((text) => el("p", {}, text)));
}

/** The inferences that can be opened, slowest first. */
const bySlowness = (network) => network.detail.inferences.filter((each) => each.layers).sort((a, b) => b.duration - a.duration);

function drawSelection() {
  const [capture, network] = [currentCapture(), currentNetwork()];
  const inference = network && (state.inference ?? bySlowness(network)[0]);
  drawOverTime(capture, network, inference, openInference, `${state.capture}/${network?.number}`);
  if (network) drawInference(network, inference);
}

function openInference(inference) {
  state.inference = inference;
  state.network = currentNetwork().number;
  state.timeline.range = [inference.at - inference.duration / 2, inference.at + 1.5 * inference.duration];
  drawSelection();
  drawTimeline(currentCapture(), state.timeline);
  byId("inference-section").scrollIntoView({ block: "nearest" });
}

function step(by) {
  const ranked = bySlowness(currentNetwork());
  const now = state.inference ?? ranked[0];
  const same = ranked.findIndex((each) => each.number === now.number && each.stream === now.stream);
  const at = same >= 0 ? same : ranked.findIndex((each) => each.duration <= now.duration);
  openInference(ranked[Math.min(Math.max(at + by, 0), ranked.length - 1)]);
}

function draw() {
  if (!state.data) return;
  const [capture, network] = [currentCapture(), currentNetwork()];
  if (state.data.comparison) drawComparison(state.data);
  drawHead(capture, network);
  if (network) drawLayers(network);
  drawSelection();
  if (network) {
    drawHistogram(network);
    drawTimeline(capture, state.timeline);
    drawGraph(network);
  }
  document.body.dataset.ready = "true";
}

async function watch(shown) {
  let text = shown;
  try {
    if (!document.hidden) text = await (await fetch("api/page")).text();
    byId("status").textContent = "Live";
  } catch {
    byId("status").textContent = "The server has stopped";
  }
  const began = performance.now();
  try {
    if (text !== shown) {
      state.data = JSON.parse(text);
      draw();
    }
  } finally {
    // The browser may share its cores with the application, so it rests ten times as long as it works.
    setTimeout(watch, Math.max(REFRESH_MS, 10 * (performance.now() - began)), text);
  }
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  draw();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
byId("search").oninput = () => drawLayers(currentNetwork());
byId("slower").onclick = () => step(-1);
byId("faster").onclick = () => step(1);
setTheme(prefersDark.matches);
if (isLive) watch();
