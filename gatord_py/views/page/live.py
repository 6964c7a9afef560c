"""What the live page fetches: the list of clients, and all about one of them."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gatord_py.analysis.monitor.client_status import timeline_is_on
from gatord_py.analysis.monitor.received import as_received, loss_in_memory
from gatord_py.analysis.report.explanations import SWITCH_ON
from gatord_py.analysis.report.figures.processes import system_process
from gatord_py.analysis.report.incidents.incident import Incident
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.reading.window_times import format_unix
from gatord_py.errors import UsageError
from gatord_py.model import Loss, Model, Stream
from gatord_py.views.page.capture import LIVE_EXECUTIONS, CaptureView, client_name, client_title
from gatord_py.views.page.client_key import ClientKey
from gatord_py.views.page.html import ENCODER
from gatord_py.views.page.incidents import incident_views

_FRESH_SECONDS = 1.0
_REST = 10  # an answer is kept at least this many times as long as it took to make
_MOST_NEIGHBOURS = 8
_NOBODY = (
    "No client is connected. Start the application with LD_PRELOAD=$(gatord-py preload), which needs no change to it."
)
_TEXT_COLUMNS, _NUMBER_COLUMNS = ("client", "state", "timeline", "loss", "since"), ("pid", "inferences")


class _Answer(NamedTuple):
    text: str
    progress: object  # of the clients, when it was made
    good_until: float  # even if they have moved on


class LivePage:
    def __init__(self, model: Model, query: Query) -> None:
        self._model, self._query = model, query
        self._identity = secrets.token_hex(8)  # by which the page notices a restart
        self._answers: dict[Stream | None, _Answer] = {}

    def find(self, client: str) -> Stream | None:
        """A damaged link names no client, which leaves the page its list of them."""
        try:
            return next(filter(ClientKey.parse(client).names, self._model.streams), None)
        except UsageError:
            return None

    def answer(
        self,
        client: str | None,
        identity: str | None,
        manifest: Manifest,
        is_recording: bool,
        incidents: Sequence[Incident] = (),
    ) -> str:
        """However many browsers watch a client, its answer is made once, and kept for a while."""
        streams = sorted(self._model.streams, key=lambda each: (each.closed, -each.id if each.closed else each.id))
        if client is None or identity not in (None, self._identity):
            chosen = min(streams, key=lambda each: (each.closed, not each.inference_count), default=None)
        else:
            chosen = self.find(client)
        began, progress = time.monotonic(), ([(each.id, each.bytes, each.closed) for each in streams], incidents)
        self._answers = {
            key: each for key, each in self._answers.items() if began < each.good_until or each.progress == progress
        }
        if chosen not in self._answers:
            text = ENCODER.encode(self._data(streams, chosen, manifest, incidents) | {"is_recording": is_recording})
            kept = max(_FRESH_SECONDS, _REST * (time.monotonic() - began))
            self._answers[chosen] = _Answer(text, progress, began + kept)
        return self._answers[chosen].text

    def _data(
        self, streams: list[Stream], chosen: Stream | None, manifest: Manifest, incidents: Sequence[Incident]
    ) -> dict[str, Any]:
        captures, advice = [], "The client that you chose has gone, and has since left the server's memory."
        if chosen:
            neighbours = [each for each in streams if each is not chosen and not each.closed][:_MOST_NEIGHBOURS]
            own = [each for each in streams if each.annotations and system_process(each) == system_process(chosen)]
            neighbours = [each for each in neighbours if not each.annotations]
            view = CaptureView([*map(as_received, dict.fromkeys([chosen, *own]))], manifest, self._query)
            view.report = replace(view.report, incidents=[each for each in incidents if each.pid == chosen.pid])
            captures = [view.data(client_title(chosen), LIVE_EXECUTIONS, neighbours=neighbours)]
            advice = captures[0]["advice"]
            if not advice and all(stream.closed for stream in streams):
                advice = _NOBODY
        elif not streams:
            advice = f"{_NOBODY} Or else:\n{SWITCH_ON}"
        return {
            "server": self._identity,
            "client_columns": [
                {"title": title, "text": title in _TEXT_COLUMNS} for title in (*_TEXT_COLUMNS, *_NUMBER_COLUMNS)
            ],
            "clients": list(map(_client, streams)),
            "client": chosen and str(ClientKey.of(chosen)),
            "advice": advice,
            "incidents": incident_views(incidents[::-1]),
            "captures": captures,
        }


def _client(stream: Stream) -> dict[str, Any]:
    cells = [
        client_name(stream),
        "gone" if stream.closed else "connected",
        "" if stream.annotations else "on" if timeline_is_on(stream) else "off",
        _loss(loss_in_memory(stream)),
        format_unix(int(stream.info.started) * 10**9) if stream.info.started else "",
        str(stream.pid or ""),
        f"{stream.inference_count:,}",
    ]
    return {"key": str(ClientKey.of(stream)), "connected": not stream.closed, "cells": cells}


def _loss(loss: Loss) -> str:
    if not loss.detected:
        return "none"
    return "certain" if loss.certain else "suspected"
