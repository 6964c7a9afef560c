"""Recording two commands by turns, so that a machine's drift hits both alike."""

import os
import tempfile
from collections.abc import Callable, Sequence

from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import UsageError
from gatord_py.launch.launcher import Launcher
from gatord_py.launch.model_job import Job
from gatord_py.text import printable

_SHOWN_OUTPUT_BYTES = 2000


async def record_by_turns(
    launcher: Launcher, sides: Sequence[tuple[Job, CaptureWriter]], rounds: range, advance: Callable[[int], None]
) -> None:
    for number in rounds:
        # A B, then B A: neither is always the one that runs on a machine that the other has warmed.
        for job, capture in sides[:: -1 if number % 2 else 1]:
            with tempfile.TemporaryFile() as output, job.recording(capture):
                outcome = await launcher.record(job.command, capture, output=output)
                if outcome.interrupted:
                    raise KeyboardInterrupt
                if outcome.status:
                    output.seek(max(output.seek(0, os.SEEK_END) - _SHOWN_OUTPUT_BYTES, 0))
                    last_words = map(printable, output.read().decode(errors="replace").splitlines())
                    raise UsageError("\n".join([f"`{printable(job.title)}` {outcome.ending}", *last_words]))
            advance(1)
