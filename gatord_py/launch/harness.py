"""A server for a test: what the `gatord` fixture gives. It has its own thread, so sync and async tests share it."""

import asyncio
import os
import secrets
import subprocess
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from gatord_py import api
from gatord_py.address import ARMNN_SOCKET
from gatord_py.analysis.gate.budgets import Check
from gatord_py.analysis.gate.comparison import Comparison
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import WaitTimeoutError
from gatord_py.launch.child import program_path
from gatord_py.launch.isolate import private_namespace
from gatord_py.launch.launcher import command_environment
from gatord_py.launch.loop_thread import LoopThread
from gatord_py.launch.process_tree import ProcessTree
from gatord_py.model import EVERYTHING, Model
from gatord_py.server import Server
from gatord_py.server.commands.counter_choice import patterns_of
from gatord_py.views.documents.verdicts import check_document, comparison_document
from gatord_py.views.terminal import as_text
from gatord_py.wire import Command

T = TypeVar("T")
PathLike = str | os.PathLike[str]


class Harness:
    def __init__(
        self,
        path: Path,
        *,
        isolate: bool = False,
        armnn: bool = True,
        timeline: bool | None = True,
        preload: bool = True,
        **options: Any,
    ) -> None:
        self.path = path
        self.address = f"@gatord-py-test-{secrets.token_hex(8)}"  # for a Python device
        self._processes = ProcessTree()
        # With nobody on Arm NN's socket for this test, the library could only lead the command to another server.
        self._preload, self._timeline = preload and armnn, timeline
        self._counters = patterns_of(options.get("counters") or ())
        self._prefix: Sequence[str] = []
        with ExitStack() as stack:
            sockets, listeners = [self.address, ARMNN_SOCKET] if armnn else [self.address], []
            if armnn and isolate:
                namespace = stack.enter_context(private_namespace())
                sockets, listeners, self._prefix = [self.address], [namespace.listener], namespace.prefix
            # With a command, even an empty one, the time between a test's programs is not taken for downtime.
            self._writer = stack.enter_context(CaptureWriter(path, Manifest.here(command=[])))
            self.server = Server(
                socket=sockets,
                listeners=listeners,
                output=self._writer,
                timeline=timeline,
                retention=EVERYTHING,
                admit=self._processes.admit,
                **options,
            )
            self._start(stack)
            self._stack = stack.pop_all()

    def _start(self, stack: ExitStack) -> None:
        self._loop = stack.enter_context(LoopThread("fixture"))
        stack.enter_context(self._loop.entered(self.server))

    def close(self) -> None:
        self._stack.close()

    @property
    def model(self) -> Model:
        """Changing while a client is connected: read it after `run`, or in a condition of `wait_for`."""
        return self.server.model

    def run(
        self, command: Sequence[PathLike], *, timeout: float = 120, check: bool = True, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run a command to its end, and wait until all that it sent is in the model. Options are `subprocess.run`'s."""
        environment = {**(options.pop("env", None) or os.environ), **self._processes.environment}
        program = program_path([os.fspath(command[0])], options.get("cwd"))
        environment, _ = command_environment(environment, program, self._preload, self._timeline, self._counters)
        options = {"text": True} | ({} if "capture_output" in options else {"stdout": subprocess.PIPE}) | options
        try:
            result = subprocess.run([*self._prefix, *command], env=environment, timeout=timeout, check=check, **options)
        except subprocess.TimeoutExpired:
            raise WaitTimeoutError(
                f"{command[0]} was still running after {timeout:g} s. What arrived:\n{self.model.summary()}"
            ) from None
        self._settle()
        self._writer.run += 1
        return result

    def upload(self, file: PathLike) -> str:
        """The path at which a command can use this file. It is copied only if the test is on a board."""
        return str(Path(file).absolute())

    async def run_async(self, command: Sequence[PathLike], **options: Any) -> subprocess.CompletedProcess[str]:
        return await asyncio.to_thread(self.run, command, **options)

    def wait_for(self, condition: Callable[[Model], T], timeout: float = 10) -> T:
        """Wait until `condition(model)` is true. On a time-out the error says what did arrive."""
        return self._call(self.server.wait_for(condition, timeout))

    async def wait_for_async(self, condition: Callable[[Model], T], timeout: float = 10) -> T:
        return await asyncio.to_thread(self.wait_for, condition, timeout)

    def send(self, *commands: Command) -> None:
        """Send commands to every connected client."""

        async def send() -> None:
            await self.server.wait_for(lambda _: self.server.connections)
            for connection in self.server.connections:
                await connection.send(*commands)

        self._call(send())

    def capture(self) -> api.Capture:
        """All that has been recorded so far."""
        self._settle()
        self._writer.sync()
        return api.open(self.path)

    def check(self, budgets: PathLike | dict[str, Any], **options: Any) -> Check:
        """Fail the test unless the capture is within these budgets."""
        __tracebackhide__ = True
        result = self.capture().check(budgets, **options)
        if result.status:
            raise AssertionError(as_text(check_document(result)))
        return result

    def compare(self, base: PathLike | api.Capture, **options: Any) -> Comparison:
        """Fail the test if this capture is slower than `base`, or if that cannot be told."""
        __tracebackhide__ = True
        result = (base if isinstance(base, api.Capture) else api.open(base)).compare(self.capture(), **options)
        if result.status:
            raise AssertionError(as_text(comparison_document(result)))
        return result

    def _settle(self) -> None:
        self._call(self.server.settle())

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return self._loop.call(work)
