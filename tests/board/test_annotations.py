"""Annotations, and threads' names, through a board's agent."""

import time

import gatord_py
from gatord_py.sources.host import HostSource
from gatord_py.sources.host.system import ReportedSystem
from tests.annotations.support import MS, build_program, opening, read, span
from tests.support import report


def test_a_program_with_only_annotations_is_a_whole_report(board):
    build_program(board.root / "tmp/marking")
    began = time.time_ns()
    board.cli("run", "--on", "dropbear", "-o", "c", "--", "/tmp/marking", "20", "10")
    found, [stream] = report("c"), gatord_py.open("c").streams
    assert [(each["name"], each["count"], each["threads"]) for each in found["spans"]] == [("resize", 20, ["resizer"])]
    assert found["threads"][0]["name"] == "resizer" and 190 * MS < found["threads"][0]["cpu_ns"] < 260 * MS
    # The board's own clocks are days ahead of ours.
    starts = stream.clock.to_unix(stream.spans.table["start"])
    assert began < starts.min() < starts.max() < time.time_ns() and stream.process.machine.name == "stand-in"


def test_a_process_is_still_known_when_its_stream_opens_after_a_quick_reading():
    def stat(name):
        return b"40 (%s) S " % name + b" ".join([b"1"] * 50)

    quick = {"/proc/40/stat": stat(b"camera"), "/proc/40/task/41/stat": stat(b"resizer")}
    thorough = quick | {"/proc/40/status": b"Name:\tcamera\nNSpid:\t40\n", "/proc/40/cmdline": b"/bin/camera\0"}
    system = ReportedSystem(10**7, 4096)
    system.clocks.update(0, 0, 0, 0)
    source = HostSource(system=system)
    system.update(1, 10**9, thorough)
    on_connecting = source.watch(40, local=True)
    source.sample()
    on_connecting.close(None)

    system.update(1, 2 * 10**9, quick)
    watch, stream = on_connecting.again(), read(opening(41, 40) + span("resize", MS, MS))
    source.sample(thorough=False)
    watch.close(stream)
    assert (stream.process.host.name, stream.process.host.threads) == ("camera", {41: "resizer"})
