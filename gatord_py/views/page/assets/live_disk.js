// The live page, showing a window of the capture on disk. A window is {since, until, app, client}; each may be absent.

function cancelReading() {
  live.reading?.abort();
  Object.assign(live, { reading: null, readError: "" });
}

/** Any later choice cancels it, so that a slow answer cannot take that choice's place. */
async function openRecorded(window, choices = freshChoices()) {
  cancelReading();
  const reading = new AbortController();
  Object.assign(live, { reading, choicesForClient: null });
  draw();
  try {
    const data = await fetchPage("page/recorded", window, reading.signal);
    if (reading.signal.aborted) return;
    Object.assign(live, { reading: null, recorded: { window, data }, restart: null });
    update(choices);
  } catch (error) {
    if (reading.signal.aborted) return;
    Object.assign(live, { reading: null, readError: explained(error) });
    draw();
    byId("read-error")?.scrollIntoView({ block: "nearest" });
  }
}

/** For a client that is no longer in the server's memory. */
function readClientFromDisk(client) {
  const { subject, layer, inference, zooms } = state;
  openRecorded({ client }, { ...freshChoices(), subject, layer, inference, zooms });
}

function backToLive() {
  const wanted = live.recorded.window.client ?? live.client;
  const isListed = state.data.clients.some((each) => each.key === wanted);
  chooseClient(isListed ? wanted : null);
}

function windowForm() {
  const field = (name, placeholder) => {
    const value = live.recorded?.window[name] ?? "";
    return el("label", {}, `${name} `, el("input", { name, placeholder, value, size: 11 }));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    openRecorded(Object.fromEntries(new FormData(event.currentTarget)));
  };
  return el(
    "form",
    { class: "controls", onsubmit },
    el("span", {}, "Read the capture on disk:"),
    field("since", "-10min"),
    field("until", "14:02"),
    field("app", "name or pid"),
    el("button", {}, "Read"),
  );
}
