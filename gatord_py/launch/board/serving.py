"""`serve --on`: recording boards for as long as a server runs, through their reboots."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from gatord_py.errors import GatordError
from gatord_py.launch.board.board import Board, connected
from gatord_py.launch.board.intake import BoardIntake
from gatord_py.launch.board.routes import Route, route_to
from gatord_py.launch.lifetime import until
from gatord_py.server import Server

log = logging.getLogger("gatord_py")

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 5.0
_STOPPING_SECONDS = 10.0


class _ServedBoard:
    def __init__(self, server: Server, route: Route, place: str | None, sampling: bool, is_alone: bool) -> None:
        self._is_alone = is_alone  # so the capture is of this board
        self._server, self._route, self._place, self._sampling = server, route, place, sampling
        self.tried = asyncio.Event()  # once, with or without success
        self.intake: BoardIntake | None = None
        self.error: GatordError | None = None  # of the latest try
        self.stop = asyncio.Event()

    async def keep_serving(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while not self.stop.is_set():
            try:
                await self._serve()
                pause = _FIRST_RETRY_SECONDS
            except GatordError as error:
                if self.tried.is_set() and str(error) != str(self.error):
                    log.warning("%s; still trying", error)
                self.error, pause = error, min(2 * pause, _LONGEST_RETRY_SECONDS)
            finally:
                self.intake = None
                self.tried.set()
            await until(self.stop, pause)

    async def _serve(self) -> None:
        link = self._route.open_shell(again=self.tried.is_set())
        async with connected(self._route, self._place, link) as board:
            advice = await _advice_for(board)
            intake = BoardIntake(board, self._sampling, only_own=False)
            intake.server = self._server
            async with intake:
                self.intake, self.error = intake, None
                if self._is_alone and self._server.capture:
                    self._server.capture.manifest.take_machine(board.machine)
                log.info("listening on %s; %s", board.name, advice)
                self.tried.set()
                await board.agent.until(self.stop)
                if board.agent.lost.is_set():
                    log.warning("%s; trying to reach it again", board.agent.why_lost)
                    await intake.settle()


async def _advice_for(board: Board) -> str:
    if not (library := await board.library_for(None)):
        return "there is no library for Android, so a program there must switch profiling on itself"
    advice = f"give a program there LD_PRELOAD={library}"
    if board.login.is_in_shared_place:  # once a reboot has emptied it, any user could put a library at that path
        return f"{advice}. For a service that starts at boot, first name a lasting folder with --board-folder"
    return advice


@asynccontextmanager
async def serving_boards(
    server: Server, addresses: Sequence[str], place: str | None, sampling: bool
) -> AsyncIterator[None]:
    """Within the server's own block. It is an error if no board can be reached at the start."""
    is_alone = len(addresses) == 1 and not server.addresses
    boards = [_ServedBoard(server, route_to(address), place, sampling, is_alone) for address in addresses]
    tasks = []
    try:
        for board in boards:  # one at a time, as ssh may ask for a password
            tasks.append(asyncio.create_task(board.keep_serving()))
            await board.tried.wait()
        errors = [board.error for board in boards if board.error]
        if errors and len(errors) == len(boards):
            raise type(errors[0])("\n".join(map(str, errors)))
        for error in errors:
            log.warning("%s; still trying", error)
        yield
        with suppress(asyncio.TimeoutError):
            last_reads = [board.intake.let_all_go() for board in boards if board.intake]
            await asyncio.wait_for(asyncio.gather(*last_reads), _STOPPING_SECONDS)
    finally:
        for board, task in zip(boards, tasks, strict=False):
            board.stop.set()
            if not board.intake:
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
