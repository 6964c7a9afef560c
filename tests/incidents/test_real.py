"""A real Arm NN program that crashes, hangs and is killed."""

import json
import signal
import subprocess

import pytest

import gatord_py
from tests.capture.recording import delete_raw
from tests.launch.support import preloaded
from tests.support import GATORD, cli, eventually, words


def began(output, step):
    return next(int(line.split()[1]) for line in output.splitlines() if line.startswith(f"{step} "))


def listed(capture):
    return json.loads(cli("report", capture, "--incidents", "--format", "json").stdout)["incidents"]


@pytest.mark.parametrize(
    ("step", "status", "layer", "text"),
    [
        ("crash", 139, "squash", "was killed by SIGSEGV inside an inference, in layer squash."),
        ("kill", 137, None, "was killed by SIGKILL."),
    ],
)
def test_run_says_how_and_where_a_program_died(network, night_app, step, status, layer, text):
    result = cli("run", "-o", "c", "--", night_app, "work=1.5", step, prefix=network.prefix, status=status)
    assert text in words(result.stdout) and "loss" not in result.stdout
    (incident,) = listed("c")
    assert (incident["kind"], incident["layer"]) == ("died", layer)
    assert abs(incident["start_unix_ns"] - began(result.stdout, step)) < 10**9
    delete_raw("c")
    assert listed("c") == [incident]


def hanging(network, night_app, *steps):
    """What `run` prints when it is interrupted, once the capture shows where the program stands."""
    run = network.start(GATORD, "run", "-o", "c", "--", night_app, *steps, stderr=subprocess.STDOUT)
    assert any(line.startswith("freeze") for line in iter(run.stdout.readline, ""))
    eventually(lambda: any(stream.unfinished for stream in gatord_py.open("c").streams))
    if steps[1:]:
        eventually(lambda: gatord_py.open("c").report().incidents)
    run.send_signal(signal.SIGINT)
    return words(run.communicate(timeout=60)[0])


def test_run_names_the_layer_of_a_hang_and_takes_ctrl_c_for_no_crash(network, night_app):
    said = hanging(network, night_app, "work=1.5", "freeze=600")
    assert "hung inside an inference, in layer squash" in said and "normal" not in said
    assert [(each["kind"], each["layer"]) for each in listed("c")] == [("frozen", "squash")]


def test_a_first_inference_that_never_ends_is_placed_but_not_judged(network, night_app):
    said = hanging(network, night_app, "freeze=600")
    assert "in layer squash" in said and "normal" not in said and listed("c") == []


def test_a_server_tells_a_crash_from_an_exit_and_names_no_signal(network, night_app, serve):
    daemon = serve("-o", "c", prefix=network.prefix)
    for last in ("exit=0", "exit=3", "kill", "crash"):
        network.start(night_app, "work=0.5", last, env=preloaded()).communicate()
    daemon.wait_for_log("left after", 4)
    daemon.stop()
    assert [stream.exit_status for stream in gatord_py.open("c").streams] == [0, 3, None, None]
    (incident,) = listed("c")
    assert incident["text"].endswith(") died inside an inference, in layer squash.")
