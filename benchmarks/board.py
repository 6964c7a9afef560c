"""python -m benchmarks.board [GATORD]: what `--on` costs, and the agent's CPU beside that of this build of gatord.

It needs root, and the tests' stand-in board (tests/board/build.sh).
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.gatord import gatord
from benchmarks.measure import REPEATS, cpu_so_far, show, workplace
from tests.board.stand_in import APP, Board, inferences

SECONDS = int(os.environ.get("SECONDS_A_RUN", "20"))
CAMERA = ("layers=113", f"runs={30 * SECONDS}", "pause_us=33000")  # 115 layers, with its input and output


def _cpu_seconds(process):
    """Of it and its children, with their threads that have ended."""
    return sum(time.clock_gettime((~each.pid << 3) | 2) for each in (process, *process.children(recursive=True)))


def _seconds_of(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def added_time(board):
    for route in ("openssh", "dropbear", "adb"):
        times = []
        for _ in range(1 + 2 * REPEATS):
            began = time.perf_counter()
            board.cli("run", "--on", route, "-o", "short", "--force", *APP)
            times.append(time.perf_counter() - began - _seconds_of([inputs.application(), "profile=0"]))
        added = median(times[1:])
        show(f"`run --on`, a second time over {route}: added time", f"{added:.2f} s", "< 1 s", added < 1)


def growth(board):
    for runs in (600, 6000):
        settings = ("layers=113", f"runs={runs}", "pause_us=100")
        began = time.perf_counter()
        board.cli("run", "--on", "openssh", "-o", "long", "--force", *APP, *settings)
        added = time.perf_counter() - began - _seconds_of([inputs.application(), "profile=0", *settings])
        assert inferences("long") == runs
        show(f"`run --on`, 115 layers {runs:,} times: added time", f"{added:.2f} s")


def _agent_cost(board):
    """CPU seconds of the agent, and of the ssh server that carries its bytes, and the agent's peak megabytes."""
    daemon = board.daemon("serve", "--on", "dropbear", "-o", (capture := tempfile.mkdtemp(dir=".")))
    daemon.wait_for_log("listening on")
    library = daemon.log.partition("LD_PRELOAD=")[2].split()[0]
    [agent] = [each for each in board.first_process().children(recursive=True) if each.name().startswith("agent-")]
    carrier = agent.parent().parent()
    before = _cpu_seconds(agent), _cpu_seconds(carrier)
    board.start(f"LD_PRELOAD={library} {' '.join((*APP, *CAMERA))}").communicate()
    daemon.wait_for_log("left after")
    own, with_carrier = _cpu_seconds(agent) - before[0], _cpu_seconds(carrier) - before[1]
    kibibytes = int(Path(f"/proc/{agent.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    assert daemon.stop() == 0 and inferences(capture) == 30 * SECONDS
    return own, with_carrier - own, kibibytes * 1024 / 1e6


def _gatord_cpu(program):
    with gatord(program, at_least_bytes=30 * SECONDS * 115 * 100) as daemon:
        before = cpu_so_far(daemon)
        subprocess.run([inputs.application(), *CAMERA], check=True, capture_output=True)
        return cpu_so_far(daemon) - before


def camera(board, program):
    rows = [(*_agent_cost(board), _gatord_cpu(program) if program else 0) for _ in range(REPEATS)]
    agent, carrier, megabytes, peer = (median(column) for column in zip(*rows, strict=True))
    work = "the agent, 115 layers at 30 a second"
    show(f"{work}: CPU", f"{agent / SECONDS:.2%} of a core (dropbear: {carrier / SECONDS:.2%})")
    if program:
        measured = f"{agent / peer:.2f} (gatord: {peer / SECONDS:.2%} of a core)"
        show("the same: of gatord's", measured, "≤ 0.5", agent <= 0.5 * peer)
    show("the same: peak memory", f"{megabytes:.1f} MB", "< 20 MB", megabytes < 20)


def main():
    program = Path(sys.argv[1]).absolute() if sys.argv[1:] else None
    with workplace():
        board = Board(Path("board").absolute())
        try:
            board.install(inputs.application())
            board.connect_adb()
            added_time(board)
            growth(board)
            camera(board, program)
        finally:
            board.close()


if __name__ == "__main__":
    main()
