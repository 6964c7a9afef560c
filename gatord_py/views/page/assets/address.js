// The choices are kept in the address, after its #, so that a reload or a link opens on the same view.

const ZOOMABLE_CHARTS = ["over-time", "timeline", "annotations"];
const WINDOW_FIELDS = ["since", "until", "app"];

function addressFields() {
  const zooms = ZOOMABLE_CHARTS.map((chart) => [chart, state.zooms[chart]?.map(Math.round).join("_")]);
  const source = live.recorded ? { disk: 1, ...live.recorded.window } : { client: live.client };
  return {
    ...source,
    side: state.data.comparison && state.side,
    network: state.subject,
    layer: state.layer,
    inference: state.inference?.key,
    ...Object.fromEntries(zooms),
  };
}

/** As a query, without the fields that are empty. */
function asQuery(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return new URLSearchParams(given).toString();
}

function writeAddress() {
  const query = asQuery(addressFields());
  if (query === location.hash.slice(1)) return;
  try {
    history.replaceState(null, "", `#${query}`);
  } catch {
    // A page in a sandboxed frame has no address of its own.
  }
}

function choicesIn(fields) {
  const choices = freshChoices();
  if (fields.has("network")) choices.subject = fields.get("network");
  if (fields.has("layer")) choices.layer = Number(fields.get("layer"));
  if (fields.has("inference")) choices.inference = { key: fields.get("inference") };
  for (const chart of ZOOMABLE_CHARTS) {
    const [from, to] = (fields.get(chart) ?? "").split("_").map(Number);
    if (Math.abs(from) < 2 ** 62 && to < 2 ** 62 && to - from >= NARROWEST_ZOOM) choices.zooms[chart] = [from, to];
  }
  return choices;
}

function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const choices = choicesIn(fields);
  if (fields.has("disk") && live.isOn) {
    const window = Object.fromEntries([...WINDOW_FIELDS, "client"].map((name) => [name, fields.get(name)]));
    openRecorded(window, choices);
  } else if (live.isOn) {
    chooseClient(fields.get("client"), choices);
  } else if (state.data.comparison) {
    const side = fields.get("side") === "0" ? 0 : 1;
    update({ ...choices, side, subject: choices.subject ?? worstPair()?.[side] });
  } else {
    update(choices);
  }
}
