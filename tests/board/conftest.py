from pathlib import Path

import pytest

from tests.board.stand_in import Board
from tests.execute_network.commands import execute_network
from tests.support import eventually


@pytest.fixture(scope="module")
def booted_board(tmp_path_factory, chain_app):
    made = Board(tmp_path_factory.mktemp("board"))
    made.install(chain_app)
    yield made
    made.close()


@pytest.fixture
def board(booted_board):
    """After each test, nothing may be left running on it, and no scratch folder."""
    yield booted_board
    booted_board.kill_daemons()
    eventually(lambda: not booted_board.processes())
    assert not list(booted_board.root.glob("var/cache/*/job-*"))


@pytest.fixture
def board_with_runner(board):
    # It is left with CpuRef, as the stand-in for a GPU needs a compiler.
    Path("ExecuteNetwork").write_text(execute_network("amd64").read_text().replace("libpocl.so.2", "/nowhere"))
    Path("ExecuteNetwork").chmod(0o755)
    board.install("ExecuteNetwork")
    return board
