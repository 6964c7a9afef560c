"""Answers from the capture on disk, made in a process of their own.

A long capture takes seconds and hundreds of megabytes to read. In a thread, that would hold up the server's own threads
at the interpreter's lock, could not be stopped when the reader leaves, and would stay in the server's memory.
"""

import asyncio
import json
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import gatord_py
from gatord_py import api
from gatord_py.analysis.report.build import build_report
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import NO_BOUNDS
from gatord_py.errors import CaptureError, GatordError, UsageError
from gatord_py.frozen import frozen
from gatord_py.views.page.capture import EXECUTIONS, LIVE_EXECUTIONS, CaptureView, client_title
from gatord_py.views.page.client_key import ClientKey
from gatord_py.views.page.html import ENCODER

_BAD_QUESTION = 2  # the reader's exit status


@frozen
class Question:
    path: str
    window: dict[str, str]  # any of since, until and app
    query: dict[str, Any]  # fields of `Query`
    file: str | None = None  # of the one stream to report on
    for_page: bool = False  # otherwise the answer is the JSON report
    client: str | None = None  # the `ClientKey` of the one client for the page to show
    axis_zero: int | None = None  # for a stretch that is drawn beside what is in memory


class DiskReader:
    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, question: Question) -> bytes:
        """Raises `UsageError` if the question is at fault, and otherwise `CaptureError`."""
        async with self._one_at_a_time:
            pipe = asyncio.subprocess.PIPE
            # With -m, the working folder is searched for modules, so it must be one that we trust.
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", __name__, stdin=pipe, stdout=pipe, stderr=pipe,
                cwd=Path(gatord_py.__file__).parent.parent, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )  # fmt: skip
            try:
                answer, complaint = await process.communicate(json.dumps(asdict(question)).encode())
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
        if process.returncode == 0:
            return answer
        lines = complaint.decode(errors="replace").splitlines() or [f"its reader ended with {process.returncode}"]
        raise UsageError(lines[-1]) if process.returncode == _BAD_QUESTION else CaptureError(lines[-1])


def _answer(question: Question) -> dict[str, Any]:
    if question.client:
        return _page_of_client(question, ClientKey.parse(question.client))
    capture, query = api.open(question.path, **question.window), Query(**question.query)
    streams = [stream for stream in capture.streams if question.file in (None, stream.info.file)]
    if question.file:
        capture.manifest.bounds = list(NO_BOUNDS)
    if question.for_page:
        return {"captures": [CaptureView(streams, capture.manifest, query).data(Path(question.path).name)]}
    return build_report(streams, capture.manifest, query).to_dict()


def _page_of_client(question: Question, key: ClientKey) -> dict[str, Any]:
    # With its pid, the rows of other applications are not read.
    capture = api.open(question.path, **question.window | {"app": str(key.pid or "")})
    stream = next(filter(key.names, capture.streams), None)
    if stream is None:
        raise UsageError(f"the capture on disk has nothing of that client{' at that time' if question.window else ''}")
    stream = replace(stream, id=key.id)  # the page knows its networks and inferences by that
    executions = EXECUTIONS if question.axis_zero is None else LIVE_EXECUTIONS
    view = CaptureView([stream], capture.manifest, Query(**question.query))
    return {"captures": [view.data(client_title(stream), executions, axis_zero=question.axis_zero)], "is_whole": True}


if __name__ == "__main__":
    os.nice(10)
    try:
        sys.stdout.write(ENCODER.encode(_answer(Question(**json.load(sys.stdin)))))
    except GatordError as error:
        print(error, file=sys.stderr)
        sys.exit(_BAD_QUESTION if isinstance(error, UsageError) else 1)
