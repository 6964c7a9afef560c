"""A program that dies or hangs inside an invoke."""

import subprocess
from pathlib import Path

import pytest

import gatord_py
from tests.delegate.support import ARMNN, ONE_LINE, command
from tests.support import cli, report, words
from tests.tiny_model import Graph


def trapped(trap, how=ARMNN):
    """Each operator calls its function once in an invoke. Arm NN takes only the TANH."""
    subprocess.run(["gcc", "-shared", "-fPIC", Path(__file__).with_name("trap.c"), "-o", "trap.so"], check=True)
    graph = Graph([1])
    for kind in ("TANH", "COS"):
        graph.add(kind)
    with_trap = "sh", "-c", f'TRAP="{trap}" LD_PRELOAD="$LD_PRELOAD:./trap.so" exec "$@"', "sh"
    program = command(graph.save("m.tflite"), *how, "--runs", 30)
    result = cli("run", "--isolate", "-o", "capture", "--", *with_trap, *program, status=None)
    return words(result.stdout + result.stderr)


def incidents():
    return [(each["kind"], each["layer"], each["ongoing"]) for each in report("capture")["incidents"]]


@pytest.mark.parametrize(
    ("how", "function", "layer"), [(ARMNN, "cosf", "COS:1"), (ONE_LINE, "cosf", "COS:1"), (ARMNN, "tanhf", "TanH:0")]
)
def test_a_death_is_one_incident_in_its_operator(how, function, layer):
    assert f"SIGABRT inside an inference, in layer {layer}." in trapped(f"{function} 21 0", how)
    assert incidents() == [("died", layer, False)]
    (stream,) = gatord_py.open("capture").streams
    assert [each.inference_count for each in stream.networks if each.subgraph] == [20]
    assert stream.loss.kinds == ["cut_off"] and len(stream.unfinished) == 1
    cli("dump", "--strict", "--quiet", "capture")


def test_a_death_in_the_very_first_invoke_names_its_operator():
    text = trapped("cosf 1 0", ONE_LINE)
    assert "in layer COS:1" in text and "Arm NN had connected" not in text


def test_a_hang_is_an_incident_in_its_operator():
    assert "hung inside an inference, in layer COS:1" in trapped("cosf 21 -6", ONE_LINE)
    assert incidents() == [("frozen", "COS:1", False), ("died", "COS:1", False)]


def test_an_invoke_that_goes_on_after_a_freeze_is_whole():
    trapped("cosf 21 4")
    assert b"gatord-py invoke" in Path("capture/stream-0001.bin").read_bytes()
    (stream,) = gatord_py.open("capture").streams
    assert [each.inference_count for each in stream.networks] == [30, 30]
    assert not stream.unfinished and not stream.loss.detected
    assert incidents() == [("frozen", None, False)]
