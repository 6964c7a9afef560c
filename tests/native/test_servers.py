"""A running program, and servers that come, stall, command and go."""

import signal
import time
from pathlib import Path

import pytest

import gatord_py
from gatord_py import wire
from gatord_py.launch.harness import Harness
from tests.launch.support import preloaded
from tests.native.support import Inside, obeying
from tests.support import cli

LOOKS_AGAIN_SECONDS = 0.3


def only_stream(capture):
    (stream,) = gatord_py.open(capture).streams
    return stream


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_late_server_and_the_one_after_it_both_know_the_layers(network, serve, habits, ending):
    with obeying(network, habits) as infer:
        for capture, inferences in (("first", 7), ("second", 9)):
            daemon = serve("--no-host", "-o", capture, prefix=network.prefix)
            time.sleep(LOOKS_AGAIN_SECONDS)
            infer(inferences)
            daemon.wait_for_log("connected")
            daemon.stop(ending if capture == "first" else signal.SIGTERM)
            infer(50)
    stream = only_stream("second")
    assert stream.joined_late
    assert (stream.inference_count, stream.loss.detected, stream.counters.total("Inferences run")) == (9, False, 9)
    assert [layer.name for layer in stream.networks[-1].layers] == ["in", *(f"step{n}" for n in range(8)), "out"]


@pytest.mark.parametrize("late", [False, True])
def test_the_first_result_is_told_only_if_the_server_saw_it(network, serve, habits, late):
    daemon = None if late else serve("-o", "c", prefix=network.prefix)
    with obeying(network, habits) as infer:
        daemon = daemon or serve("-o", "c", prefix=network.prefix)
        time.sleep(LOOKS_AGAIN_SECONDS)
        infer(5)
        daemon.wait_for_log("connected")
        daemon.stop(signal.SIGTERM)
    assert ("The first result came" in cli("report", "c").stdout) == (not late)


@pytest.mark.parametrize(("layers", "burst", "resumes"), [(50, 9000, True), (50, 9000, False), (1500, 30, True)])
def test_a_suspended_server_costs_whole_inferences_and_is_told_how_many(network, serve, habits, layers, burst, resumes):
    daemon = serve("--no-host", "-o", "c", prefix=network.prefix)
    daemon.process.send_signal(signal.SIGSTOP)
    ran = 100 + burst
    with obeying(network, habits, layers, GATORD_PY_PRELOAD_RING_MB="4") as infer:
        infer(burst)
        if resumes:
            daemon.process.send_signal(signal.SIGCONT)
            daemon.wait_for_log("connected")
            for _ in range(5):
                time.sleep(0.05)
                infer(1)
                ran += 1
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.stop() == 0
    stream = only_stream("c")
    loss = stream.loss
    assert (loss.kinds, loss.incomplete_inferences, stream.untimed_inferences) == (["announced_drop"], 0, 0)
    assert stream.inference_count + loss.missing_inferences == ran == stream.counters.total("Inferences run")
    assert f"dropped {loss.missing_inferences:,} inferences" in " ".join(cli("report", "c").stdout.split())


def test_a_small_ring_is_used_over_and_over(harness, habits):
    with obeying(Inside(harness), habits, 50, GATORD_PY_PRELOAD_RING_MB="1") as infer:
        for turn in range(1, 9):
            infer(900)  # over a third of the ring
            harness.wait_for(lambda model, turn=turn: model.inference_count >= 100 + 900 * turn - 600)
    assert harness.capture().model.inference_count == 7300 and not harness.model.streams[0].loss.detected


def test_an_inference_that_is_stuck_is_seen_and_is_counted_once_when_it_ends(harness, habits):
    with Inside(harness).start(habits, "stop_in_a_layer", stdin=-1, env=preloaded()) as app:
        assert app.stdout.readline() == "stopped 1\n"
        harness.wait_for(lambda _: any(each.reader.mid_inference for each in harness.server.connections), 30)
        app.communicate("\n")
    (stream,) = harness.capture().streams
    assert (stream.inference_count, stream.loss.detected) == (130, False)
    assert stream.networks[-1].inferences["duration"].argmax() == 20


def test_commands_switch_the_timeline_and_select_counters(harness, habits):
    def obeyed(*commands):
        """A selection's echo shows that what came before it has been obeyed too."""
        harness.send(*commands)
        while harness.model.streams[0].counters.selection.period_us != commands[-1].period_us:
            infer(1)
            time.sleep(0.05)

    with obeying(Inside(harness), habits) as infer:
        harness.wait_for(lambda model: model.inference_count == 100)
        obeyed(wire.DeactivateTimeline(), wire.PeriodicSelection(20_000, (4, 0)))
        assert harness.model.streams[0].counters.selection.uids == (0, 4)
        infer(1000)
        obeyed(wire.ActivateTimeline(), wire.PeriodicSelection(30_000, (4,)))
        infer(300)
    (stream,) = harness.capture().streams
    assert 400 < stream.inference_count < 1000 <= stream.untimed_inferences and not stream.loss.detected


@pytest.mark.parametrize("options", [{"counters": "none"}, {"period": "0ms"}, {"commands": []}], ids=str)
def test_a_server_that_wants_no_counters_stops_them(habits, options):
    harness = Harness(Path("c"), isolate=True, host=False, **options)
    try:
        with obeying(Inside(harness), habits) as infer:
            harness.wait_for(lambda model: model.inference_count)
            while harness.model.streams[0].counters.selection.active:
                infer(1)
                time.sleep(0.05)
            infer(1000)
    finally:
        harness.close()
    assert only_stream("c").counters.total("Inferences run") < 1000


@pytest.mark.parametrize(("choice", "names"), [("none", []), ("network*", ["Network loads", "Network unloads"])])
def test_run_s_choice_of_counters_holds_from_the_start(chain_app, choice, names):
    cli("run", "--isolate", "-o", "c", "--counters", choice, chain_app, "profile=0")
    assert [counter.name for counter, _, _ in only_stream("c").counters.series()] == names


def test_the_five_counters(harness, habits):
    harness.run([habits, "reload", "10"])
    counters = harness.model.streams[0].counters
    totals = [counters.total(counter.name) for counter in counters.by_uid.values()]
    assert totals == [11, 11, 1, 1, 130]  # Debian's one backend is loaded and unloaded by the runtime


@pytest.mark.parametrize(
    ("timeline", "switches", "timed"), [(False, "profile=0", 0), (None, "profile=0", 0), (None, "profile=1", 10)]
)
def test_the_timeline_can_be_off_or_the_program_s_choice(chain_app, timeline, switches, timed):
    harness = Harness(Path("c"), isolate=True, host=False, timeline=timeline)
    try:
        harness.run([chain_app, switches])
    finally:
        harness.close()
    stream = only_stream("c")
    assert (stream.inference_count, stream.untimed_inferences) == (timed, 10 - timed)


def test_the_stream_keeps_the_protocol(harness, habits):
    harness.run([habits, "reload", "10"])
    harness.close()
    cli("dump", "--strict", "--quiet", "c")
