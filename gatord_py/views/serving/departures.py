"""Each client's table, as it leaves."""

import logging
import sys

from gatord_py.analysis.monitor.received import as_received
from gatord_py.analysis.report.build import build_report
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Stream
from gatord_py.server import Connection, Disconnected, Server
from gatord_py.views import terminal
from gatord_py.views.document import Paragraph
from gatord_py.views.documents.report import report_document

log = logging.getLogger("gatord_py")


def report_departures(server: Server, query: Query, as_json: bool) -> None:
    async def departed(connection: Connection, _: Disconnected) -> None:
        show(connection.stream)

    def show(stream: Stream) -> None:
        if stream.metadata is None:
            return
        report = build_report([as_received(stream)], Manifest(), query, per_stream=False)
        if as_json:
            log.info("client %d: report", stream.id, extra={"fields": {"report": report.to_dict()}})
        elif document := report_document(report, query):
            # `sys.stdout` is looked up each time, since the live table swaps it to print above itself.
            terminal.show([*document, Paragraph("", "heading")], sys.stdout)

    server.on(Disconnected, departed)
    server.annotations.on_departure = show
