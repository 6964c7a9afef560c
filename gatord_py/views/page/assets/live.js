// The live page: asking the server again and again, and saying when the page is out of date.

const REFRESH_MS = 1500;
const PATIENCE_MS = 5000;

const live = {
  isOn: false, // otherwise this is a saved page
  client: null, // the key of the one to ask about; null leaves it to the server
  choicesForClient: null, // set from the choice of a client until its figures arrive
  answeredAt: null,
  failure: "", // why the latest request got no answer
  isPaused: false,
  doubleClicked: "", // the word that a double click selected
  restart: null, // {client, wasRecording}: what was shown before the server was restarted
  recorded: null, // {window, data}: what is shown from the capture on disk, in place of a client
  reading: null, // the AbortController of a read of the disk
  readError: "",
};

/** Until what was asked for has arrived, the page goes on showing what it had. */
const isChangingView = () => Boolean(live.choicesForClient || live.reading);

async function fetchPage(path, fields, signal) {
  const response = await fetch(`api/${path}?${asQuery(fields)}`, { signal });
  if (response.ok) return unpacked(await response.json());
  const isOurs = response.status <= 500 && response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isOurs ? await response.text() : `The answer was ${response.status} ${response.statusText}.`);
}

function explained(error) {
  if (error.name === "TimeoutError") return "The server does not answer.";
  if (error.name === "SyntaxError") return "The answer was not from gatord-py.";
  return error instanceof TypeError ? "The server has stopped, or cannot be reached." : error.message;
}

/** What is shown from the disk stays true. The clients are all new. */
function noteRestart() {
  const client = live.recorded ? null : state.data.client;
  Object.assign(live, { client: null, readError: "", restart: { client, wasRecording: state.data.is_recording } });
  if (!live.recorded || live.choicesForClient) live.choicesForClient = freshChoices();
}

function accept(data) {
  if (state.data && data.server !== state.data.server) noteRestart();
  state.data = data;
  live.answeredAt = new Date();
  if (live.choicesForClient) {
    Object.assign(state, live.choicesForClient);
    Object.assign(live, { choicesForClient: null, recorded: null });
    for (const chart of ZOOMABLE_CHARTS) holdStretch(chart);
  }
  if (live.recorded || live.reading) return;
  // Until the page has shown a client's inferences, or the user has chosen one, there is no view to keep.
  if (data.captures[0]?.subjects.length) live.client ??= data.client;
  state.subject = currentSubject()?.key ?? state.subject;
  if (live.client && !data.client && data.is_recording && !live.readError) readClientFromDisk(live.client);
}

/** An update would change text that is about to be copied. A double click is more often a slip. */
function isTextSelected() {
  const text = getSelection().toString();
  return text !== "" && text !== live.doubleClicked;
}

async function refresh() {
  const { client } = live;
  try {
    const data = await fetchPage("page", { client, server: state.data?.server }, AbortSignal.timeout(PATIENCE_MS));
    if (client !== live.client) return;
    if (live.failure) Object.assign(live, { failure: "", readError: "" });
    live.isPaused = isTextSelected() && !live.choicesForClient && !live.recorded && Boolean(currentCapture());
    if (!live.isPaused) accept(data);
  } catch (error) {
    live.failure = explained(error);
  }
}

async function watch() {
  if (!document.hidden) await refresh();
  const began = performance.now();
  try {
    draw();
  } finally {
    // The browser may share its cores with the application, so it rests ten times as long as it works.
    setTimeout(watch, Math.max(REFRESH_MS, 10 * (performance.now() - began)));
  }
}

function startWatching() {
  addEventListener("dblclick", () => (live.doubleClicked = getSelection().toString()));
  watch();
}

async function chooseClient(client, choices = freshChoices()) {
  cancelReading();
  Object.assign(live, { client, choicesForClient: choices, restart: null });
  draw();
  if (!state.data) return; // the first request is about to be made
  await refresh();
  draw();
}

function liveStatus() {
  if (live.failure) return "Out of date";
  if (!state.data) return "Connecting";
  if (live.isPaused) return "Paused while text is selected";
  if (live.recorded) return "From the capture on disk";
  if (!state.data.client && !live.client) return "Waiting for a client";
  return state.data.clients.find((each) => each.key === state.data.client)?.connected ? "Live" : "This client has gone";
}

function staleBanner() {
  if (!live.failure) return false;
  const age = live.answeredAt && `What is below is from ${live.answeredAt.toLocaleTimeString("en-GB")}.`;
  const waiting = age && live.choicesForClient && "The client that you chose will be shown when the server answers.";
  return el("p", { id: "stale", role: "alert" }, ["Not live.", live.failure, age, waiting].filter(Boolean).join(" "));
}

async function resume() {
  getSelection().removeAllRanges();
  await refresh();
  draw();
}

/** Why the page is not doing what it usually does. It is in sight wherever the page is scrolled to. */
function liveNotice() {
  const notice = (text, action, act) => el("p", { id: "notice", role: "status" }, text, button(action, act));
  const dismiss = () => {
    cancelReading();
    live.readError = "The read was cancelled.";
    draw();
  };
  if (live.failure) return false;
  if (live.reading) return notice("Reading the capture…", "Cancel", dismiss);
  return live.isPaused && notice("Paused while text is selected.", "Resume", resume);
}
