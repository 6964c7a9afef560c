"""Storing segments must not keep a core from an Arm NN that lacks the library."""

import sys

import pytest

from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.server.intake.recorder import Recorder


@pytest.mark.parametrize("unprotected", [True, False])
def test_the_storing_threads_yield_only_for_such_a_client(unprotected):
    hooked = []
    with CaptureWriter("c") as capture:
        recorder = Recorder(capture, lambda: unprotected)
        for jobs in (capture.store.storing, capture.store.merging):
            jobs.put(lambda: hooked.append(sys.getprofile() is not None))
        recorder.close()
    assert hooked == [unprotected] * 2
