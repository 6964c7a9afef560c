"""The table of clients that `serve` updates in place on a terminal."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from gatord_py.analysis.monitor.client_status import WINDOW, ClientStatus, StatusMonitor
from gatord_py.server import Server
from gatord_py.text import shortened
from gatord_py.units import format_number
from gatord_py.views import terminal
from gatord_py.views.document import Document, Paragraph, Table
from gatord_py.views.documents.report_table import compact

_REFRESH_SECONDS = 1.0


def clients_document(clients: list[ClientStatus], most: int) -> Document:
    if not clients:
        return [Paragraph("Waiting for Arm NN. Ctrl-C stops.", "note")]
    rows = []
    for each in clients[:most]:
        lost = each.loss.incomplete_inferences + each.loss.missing_inferences
        loss = f"{'' if each.loss.certain else 'maybe '}{lost:,}" if each.loss.detected else "none"
        figures = [
            f"{each.inferences:,}",
            format_number(round(each.rate, 1)),
            compact(each.latency.median_ns),
            compact(each.latency.p99_ns),
        ]
        rows.append([shortened(f"{each.id} {each.name}", 32), *figures, loss])
        rows += [[f"  {share:4.0%} {shortened(name, 25)}", *[""] * 5] for name, share in each.top_layers]
    more = f" And {len(clients) - most} more clients." if clients[most:] else ""
    return [
        Table(["client, and its top layers", "inferences", "per s", "median", "p99", "lost"], rows),
        Paragraph(f"Median and p99 are of the latest {WINDOW} inferences.{more}", "note"),
    ]


@asynccontextmanager
async def live_table(server: Server) -> AsyncIterator[None]:
    console = Console(file=sys.stdout)

    async def refresh(live: Live) -> None:
        monitor, shown, last_time = StatusMonitor(server.model), None, time.monotonic() - _REFRESH_SECONDS
        while True:
            await server.catch_up()
            clients, last_time = monitor.connected_clients(time.monotonic() - last_time), time.monotonic()
            document = clients_document(clients, max((console.height - 6) // 4, 1))
            if document != shown:
                shown = document
                text = "\n".join(line for line, _ in terminal.lines(document, console.width))
                live.update(Text("\n" + text, no_wrap=True), refresh=True)
            await asyncio.sleep(_REFRESH_SECONDS)

    with Live(console=console, auto_refresh=False, transient=True, redirect_stderr=sys.stderr.isatty()) as live:
        task = asyncio.create_task(refresh(live))
        try:
            yield
        finally:
            task.cancel()
