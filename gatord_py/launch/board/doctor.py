"""Checks for what stops a first capture on a board."""

from collections.abc import AsyncIterator

from gatord_py.errors import GatordError
from gatord_py.launch.board.board import Board, connected
from gatord_py.launch.board.intake import BoardIntake
from gatord_py.launch.board.perf import perf_problem
from gatord_py.launch.board.routes import Route
from gatord_py.launch.doctor import Diagnosis
from gatord_py.sources.host.sensors import Sensors
from gatord_py.text import printable


async def diagnose_board(route: Route, place: str | None) -> list[Diagnosis]:
    found: list[Diagnosis] = []
    try:
        async with connected(route, place) as board:
            async for each in _checks(board):
                found.append(each._replace(text=printable(each.text)))
    except GatordError as error:
        found.append(Diagnosis("board", "problem", f"{error}."))
    return found


async def _checks(board: Board) -> AsyncIterator[Diagnosis]:
    machine, login = board.machine, board.login
    what = f"{board.name} is {machine.name}: {login.architecture}, {machine.cpu_model}."
    yield Diagnosis("board", "ok", f"{what} The agent runs from {login.folder}.")
    try:
        async with BoardIntake(board, sampling=False, only_own=False):
            yield Diagnosis("socket", "ok", "Arm NN's socket is free there.")
    except GatordError as error:
        yield Diagnosis("socket", "problem", f"{error}. Stop that.")
    if library := await board.library_for(None):
        yield Diagnosis("preloaded library", "ok", f"It is at {library}.")
    else:
        yield Diagnosis(
            "preloaded library", "warning", "Android has none: programs must switch profiling on themselves."
        )
    sensors = Sensors(board.agent.system)
    board.agent.system.update(1, 0, await board.agent.read(sensors.files))
    if kinds := dict.fromkeys(key.name for key, _ in sensors.read()):
        yield Diagnosis("sensors", "ok", f"It reports its {', '.join(kinds)}.")
    else:
        yield Diagnosis(
            "sensors", "warning", "It reports no clock rate or temperature, so neither can be named as a cause."
        )
    if problem := await perf_problem(board):
        yield Diagnosis("perf", "warning", f"Only `run --cpu` needs perf, and {problem}")
    else:
        yield Diagnosis("perf", "ok", "`run --cpu` works there for this user.")
