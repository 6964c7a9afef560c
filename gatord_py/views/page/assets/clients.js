// The live page's list of clients.

function restartWarning({ client, wasRecording }) {
  const warning = (...more) => el("p", { class: "warning" }, "The server was restarted. ", more);
  if (!client) return warning();
  if (!wasRecording) return warning("It was not recording, so what this page showed before is gone.");
  if (!state.data.is_recording) return warning("What this page showed before is in the capture that it had recorded.");
  return warning("What this page showed before is on disk. ", button("Show it", () => openRecorded({ client })));
}

function clientsTable({ clients, client_columns: columns, client: shown }) {
  const drawRow = ({ key, cells, connected }) => {
    const [name, ...rest] = cells;
    const isChosen = key === (live.recorded ? live.recorded.window.client : shown);
    const link = button(name, () => chooseClient(key), { class: "link", "aria-pressed": String(isChosen) });
    return plainRow(columns, { cells: [link, ...rest], tone: classes({ chosen: isChosen, note: !connected }) });
  };
  return clients.length > 0 && table("client-table", { columns, rows: clients, most: clients.length }, drawRow);
}

function clientsSection(data) {
  return section(
    "clients",
    "Clients",
    live.recorded && button("Back to live", backToLive),
    live.restart && restartWarning(live.restart),
    clientsTable(data),
    data.advice && !live.recorded && el("pre", { id: "advice" }, data.advice),
    data.is_recording && windowForm(),
    live.readError && el("p", { id: "read-error", class: "warning", role: "status" }, live.readError),
  );
}
