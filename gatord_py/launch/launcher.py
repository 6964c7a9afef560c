"""Recording runs of a command."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from typing import IO

import uvloop

from gatord_py.address import UnixAddress
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.errors import CaptureError, ListenError, UsageError
from gatord_py.launch.child import Child, program_path
from gatord_py.launch.isolate import Namespace, private_namespace
from gatord_py.launch.lifetime import STOP_SIGNALS, on_signals, until
from gatord_py.launch.outcome import Outcome
from gatord_py.launch.process_tree import ProcessTree
from gatord_py.launch.signal_witness import SignalWitness
from gatord_py.launch.targets.target import Command, LaunchOptions
from gatord_py.native import with_library
from gatord_py.server import Server
from gatord_py.server.intake.listeners import Listener
from gatord_py.sources.host.perf import PerfRecording, perf_problem

log = logging.getLogger("gatord_py")

_FORWARDED = (*STOP_SIGNALS, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Launcher:
    """Holds Arm NN's socket from before the first run to after the last, so that nothing else can take it."""

    def __init__(self, options: LaunchOptions) -> None:
        self._options = options
        self._stack = ExitStack()

    def __enter__(self) -> "Launcher":
        if self._options.cpu and (problem := perf_problem()):
            raise UsageError(f"--cpu cannot be used: {problem}")
        if self._options.isolate:
            self._namespace = self._stack.enter_context(private_namespace())
        else:
            try:
                self._namespace = Namespace(Listener.bind(UnixAddress()), [])
            except ListenError as error:
                raise ListenError(
                    f"{error}. Stop that, or pass --isolate to give this job a socket of its own"
                ) from error
        self._stack.callback(self._namespace.listener.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def record(
        self,
        command: Command,
        capture: CaptureWriter,
        *,
        output: IO[bytes] | None = None,
        ready: Callable[[], None] = lambda: None,
    ) -> Outcome:
        """Record one run. With no command, record until a signal or the time limit."""
        run = _Run(self._options, self._namespace, capture)
        uvloop.run(run.record(command, output, ready))
        capture.run += 1
        return run.outcome


def command_environment(
    base: dict[str, str], program: str, preload: bool, timeline: bool | None, counters: Iterable[str]
) -> tuple[dict[str, str], bool]:
    """The command's environment, and whether the preloaded library is in it."""
    try:
        if preload:
            return with_library(base, program, timeline, counters), True
    except (UsageError, OSError) as error:
        log.warning("going on without the preloaded library: %s", error)
    return base, False


class _Run:
    def __init__(self, options: LaunchOptions, namespace: Namespace, capture: CaptureWriter) -> None:
        self._options, self._namespace, self._capture = options, namespace, capture
        self._processes = ProcessTree()
        self._witness = SignalWitness()
        self._perf = PerfRecording() if options.cpu else None
        self._child: Child | None = None
        self._over = asyncio.Event()
        self._had_sigint = False
        self._outlasting: asyncio.Task[None] | None = None  # the wait for a daemon that the command became
        self.outcome = Outcome(capture.run, strangers=self._processes.strangers)

    async def record(self, command: Command, output: IO[bytes] | None, ready: Callable[[], None]) -> None:
        with self._witness, self._perf or nullcontext(), on_signals(self._signalled, _FORWARDED):
            async with self._server() as server:
                ready()
                if command.words:
                    self._child = self._start(command, output)
                if self._child and self._perf:
                    await self._attach_perf(self._perf, self._child)
                await until(self._over, self._options.max_duration)
                self.outcome.timed_out = not self._over.is_set()
                if self._outlasting:
                    self._outlasting.cancel()
                # A shell ends at once on Ctrl-C, while the application that it started may still be finishing.
                if self._child and self._had_sigint:
                    await self._processes.wait(self._child)
            # The server has let go of the command, so ending it now cuts no inference short.
            if self._child:
                await self._finish(self._child)
                self.outcome.tell(server.model.streams, self._child.pid)
            if self._perf:
                await self._keep_profile(self._perf, server)

    def _server(self) -> Server:
        options, listener = self._options, self._namespace.listener
        return Server(
            listeners=[listener.duplicate()],
            output=self._capture,
            counters=options.counters,
            period=options.period,
            timeline=options.timeline,
            host=options.host,
            admit=None if options.any_client or options.isolate else self._processes.admit,
        )

    def _start(self, command: Command, output: IO[bytes] | None) -> Child:
        options = self._options
        environment, self.outcome.preloaded = command_environment(
            {**os.environ, **command.environment, **self._processes.environment},
            program_path(command.words, command.folder),
            options.preload,
            options.timeline,
            options.counters or (),
        )
        self.outcome.library_declined = not options.preload
        full_command = [*self._namespace.prefix, *command.words]
        if self._perf:
            full_command = self._perf.held(full_command)
        child = Child(
            full_command,
            environment,
            cwd=command.folder,
            cores=command.cores,
            own_session=options.detached,
            output=output,
        )
        if options.stop_on_exit:
            child.on_exit = self._command_ended
        return child

    def _command_ended(self) -> None:
        if self.outcome.preloaded and not (self.outcome.interrupted or self.outcome.timed_out):
            self._outlasting = asyncio.create_task(self._processes.outlast_forked())
            self._outlasting.add_done_callback(lambda _: self._over.set())
        else:
            self._over.set()

    def _signalled(self, number: int) -> None:
        stops = number in STOP_SIGNALS
        self.outcome.interrupted |= stops
        if stops and (self._child is None or self._options.detached or self._outlasting):
            self._over.set()
        elif self._child:
            self._had_sigint |= number == signal.SIGINT
            self._processes.forward(self._child, number, self._witness.group_got(number))

    async def _finish(self, child: Child) -> None:
        if child.exited.is_set():
            self.outcome.returncode = child.returncode
        if self.outcome.interrupted or self.outcome.timed_out:
            await self._processes.end(child)
        else:
            self.outcome.left_running = self._processes.still_running(child)
        await child.exited.wait()

    async def _attach_perf(self, perf: PerfRecording, child: Child) -> None:
        try:
            await asyncio.to_thread(perf.attach, child.pid)
        except UsageError:
            await self._processes.end(child)
            raise

    async def _keep_profile(self, perf: PerfRecording, server: Server) -> None:
        pids = {stream.pid for stream in server.model.streams}
        try:
            self._capture.attach(*await asyncio.to_thread(perf.finish, self.outcome.run, pids))
        except CaptureError as error:
            log.warning("the capture has no CPU profile: %s", error)
