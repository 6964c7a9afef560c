"""A server that nobody watches decodes late, and that costs neither a kill nor a watcher anything."""

import json
import signal
import subprocess
import sys
import time

import pytest

import gatord_py
from gatord_py.model.series import RESIDENT
from tests.native.support import obeying
from tests.support import eventually

FETCH = "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/api/streams'); print(c.getresponse().read().decode())"  # noqa: E501
UNDER_GATHERING_SECONDS = 4


def settled(daemon, infer):
    """The program has run 100 inferences as it starts. From here on, what the program sends waits to be decoded."""
    infer(5)
    daemon.wait_for_log("connected")
    time.sleep(1)


@pytest.mark.parametrize("limit", [(), ("--max-size", "400kB")], ids=["room", "raw bytes give way"])
def test_what_waits_to_be_decoded_is_on_disk_with_its_samples(network, serve, habits, limit):
    daemon = serve("-o", "c", *limit, prefix=network.prefix)
    with obeying(network, habits) as infer:
        settled(daemon, infer)
        for _ in range(4):
            infer(100)
            time.sleep(0.2)
        began = time.time_ns()
        infer(1)

        def is_on_disk():
            (stream,) = gatord_py.open("c").streams
            sampled = stream.process.series[RESIDENT]["time"]
            return stream.inference_count == 506 and stream.clock.exact and sampled.max(initial=0) > began - 2e9

        eventually(is_on_disk, UNDER_GATHERING_SECONDS)
        daemon.stop(signal.SIGKILL)
    assert is_on_disk()


def test_a_request_is_answered_with_all_that_has_been_read(network, serve, habits):
    daemon = serve("--http", "9464", "-o", "c", prefix=network.prefix)
    with obeying(network, habits) as infer:
        settled(daemon, infer)
        infer(20)
        eventually(lambda: gatord_py.open("c").model.inference_count == 125, UNDER_GATHERING_SECONDS)
        answer = subprocess.check_output([*network.prefix, sys.executable, "-c", FETCH])
    assert [each["inferences"] for each in json.loads(answer)["streams"]] == [125]
