"""A board that asks for a password, on the user's terminal."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager

from tests.board.stand_in import APP, PASSWORD, inferences
from tests.support import GATORD


@contextmanager
def at_the_prompt(board):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", *board.prefix, GATORD, "run", "--on", "asking", "-o", "c", *APP]
    with os.fdopen(ours, "r+b", 0) as terminal, os.fdopen(theirs) as far_end:
        run = subprocess.Popen(command, stdin=far_end, stdout=subprocess.DEVNULL, stderr=far_end)
        try:
            shown = b""
            while b"password:" not in shown:
                assert select.select([terminal], [], [], 60)[0], shown
                shown += os.read(ours, 1000)
            yield run, terminal
        finally:
            run.kill()
            run.wait()


def test_one_password_serves_the_whole_run_of_a_user_who_is_not_root(board):
    with at_the_prompt(board) as (run, terminal):
        terminal.write(f"{PASSWORD}\n".encode())
        assert run.wait(60) == 0 and inferences("c") == 10


def test_ctrl_c_at_the_prompt_ends_the_run_and_leaves_the_terminal_echoing(board):
    with at_the_prompt(board) as (run, terminal):
        terminal.write(b"\x03")
        assert run.wait(60) == 130 and termios.tcgetattr(terminal)[3] & termios.ECHO
