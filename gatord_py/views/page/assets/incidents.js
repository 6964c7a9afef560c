// What went wrong: a list at the top of the page, and bars beneath the latency.

const MOST_INCIDENTS = 10;
const AROUND_AN_INCIDENT = 5e9;

const placedIncidents = (capture) => capture.incidents.filter((each) => each.at !== null);
const incidentEnds = (capture) => placedIncidents(capture).flatMap((each) => [each.at, each.at + each.duration]);

function zoomToIncident({ at, duration: length }) {
  const margin = Math.max(length / 4, AROUND_AN_INCIDENT);
  setZoom("over-time", [at - margin, at + length + margin]);
  goToSection("over-time");
}

function incidentItem(incident) {
  const { since, until } = incident;
  const isOnDisk = live.isOn && !live.recorded && state.data.is_recording;
  const show = isOnDisk ? () => openRecorded({ since, until }) : incident.at !== null && (() => zoomToIncident(incident));
  const link = show && button("Show it", show, { class: "link" });
  return el("li", {}, incident.text, " ", link, el("div", { class: "note" }, incident.options));
}

/** The live page lists those of every client since the server started, the latest first. */
function incidentsSection(capture) {
  const incidents = (live.isOn && !live.recorded ? state.data?.incidents : capture?.incidents) ?? [];
  if (!incidents.length) return false;
  const shown = state.allIncidents ? incidents : incidents.slice(0, MOST_INCIDENTS);
  const hidden = incidents.length - shown.length;
  const more = hidden > 0 && button(`Show ${hidden} more`, () => update({ allIncidents: true }), { class: "link" });
  return section("incidents", "Incidents", [], el("ul", {}, shown.map(incidentItem)), more);
}

function incidentsRow(capture, x) {
  const bars = placedIncidents(capture).map((each) => ({
    key: `${each.kind} ${each.since}`,
    start: each.at,
    end: each.at + each.duration,
    names: [each.kind],
    colour: "#f2a29a", // light enough for a bar's dark label
    tip: () => each.text,
    choose: () => zoomToIncident(each),
  }));
  return bars.length > 0 && el("div", { id: "incident-bars" }, barsRow(x, "Incidents", "", bars));
}
