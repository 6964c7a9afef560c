"""A program that dies on a board."""

import gatord_py
from tests.incidents.support import build_night_app
from tests.support import words


def test_run_names_the_signal_and_the_layer(board):
    board.install(build_night_app("."))
    result = board.cli("run", "--on", "openssh", "-o", "c", "--", "night_app", "work=0.5", "crash", status=139)
    assert "was killed by SIGSEGV inside an inference, in layer squash." in words(result.stdout)
    (incident,) = gatord_py.open("c").report().incidents
    crashed = next(int(line.split()[1]) for line in result.stdout.splitlines() if line.startswith("crash "))
    assert abs(incident.start_unix_ns - crashed) < 10**9
