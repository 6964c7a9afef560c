import pytest

from tests.board.stand_in import Board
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
