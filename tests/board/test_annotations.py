"""Annotations, and threads' names, through a board's agent."""

import time

import gatord_py
from tests.annotations.support import MS, build_program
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
