import gc
import logging
import os
import signal
import socket
import sys
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, nullcontext, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gatord_py.address import ARMNN_SOCKET, Address, TcpAddress, UnixAddress
from gatord_py.analysis.report.query import Query
from gatord_py.cli import options, runtime
from gatord_py.cli.option_groups import host_options, model_options, table_options, target_options
from gatord_py.errors import ExitStatus, UsageError
from gatord_py.frozen import frozen

if TYPE_CHECKING:
    from gatord_py.analysis.monitor.minute_budgets import MinuteBudgets
    from gatord_py.server import Server
    from gatord_py.sources.tflite.graph import ModelGraph

log = logging.getLogger("gatord_py")

_EXECUTIONS_FOR_BUDGETS = 1_000_000  # a whole minute of most applications


class _FromEnvironment(click.Command):
    """Each option can come from GATORD_PY_<its long name>."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in self.params:
            option.envvar = "GATORD_PY_" + option.opts[-1].lstrip("-").replace("-", "_").upper()


def _listening(function: options.F) -> options.F:
    return options.together(
        click.option(
            "--socket",
            "sockets",
            multiple=True,
            is_flag=False,
            flag_value=ARMNN_SOCKET,
            type=options.SOCKET,
            help="@name or a file path; repeatable. Alone, or with no other address, it is Arm NN's socket.",
        ),
        click.option(
            "--tcp", multiple=True, type=options.TCP, help="A TCP port, on loopback unless a host is given; repeatable."
        ),
        click.option("-n", "--namespace", metavar="NAME", help="The same as --socket @NAME."),
    )(function)


def _addresses(sockets: tuple[UnixAddress, ...], tcp: tuple[TcpAddress, ...], namespace: str | None) -> list[Address]:
    named = [UnixAddress("@" + namespace.removeprefix("@"))] if namespace else []
    return list(dict.fromkeys([*sockets, *named, *tcp])) or [UnixAddress()]


@frozen
class _Display:
    echo: bool
    log_format: str
    http: TcpAddress | None
    http_host: tuple[str, ...]
    max_duration: float | None
    query: Query


@click.command(cls=_FromEnvironment)
@_listening
@target_options.on("Serve the programs on this board, through your own ssh or adb; repeatable.")
@click.option("-o", "--output", type=options.PATH, metavar="DIR", help="Record here. An existing capture is added to.")
@click.option(
    "--max-size",
    type=options.SIZE,
    default="4GB",
    help="The capture's limit; 0 is none. Raw bytes give way to their decoded form first, and then recording stops.",
)
@click.option("--rotate", is_flag=True, help="At the limit, drop the oldest data and go on.")
@click.option(
    "--timeline/--no-timeline",
    default=None,
    help="Switch the per-layer timeline on or off.  [default: the application's choice]",
)
@options.recording
@host_options.host
@model_options.model
@table_options.deadline
@click.option("--budgets", type=options.PATH, metavar="FILE", help="Hold each minute to these limits, as `check` does.")
@click.option(
    "-f",
    "--file",
    type=options.PATH,
    metavar="FILE",
    help="Send each client exactly the commands in this GatordMock file.",
)
@click.option("-e", "--echo", is_flag=True, help="Print each packet, as `dump` does.")
@click.option("--http", type=options.TCP, help="Serve the live page, a JSON API and /metrics.")
@click.option(
    "--http-host",
    multiple=True,
    type=options.TEXT,
    metavar="NAME",
    help="A further name that HTTP clients may use; repeatable.",
)
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text")
def serve(
    sockets: Any,
    tcp: Any,
    namespace: str | None,
    on: tuple[str, ...],
    board_folder: str | None,
    output: Path | None,
    max_size: int,
    rotate: bool,
    timeline: bool | None,
    counters: list[str] | None,
    period: timedelta,
    tags: Any,
    host: bool,
    model: tuple[Path, ...],
    deadline: str | None,
    budgets: Path | None,
    file: Path | None,
    **shown: Any,
) -> ExitStatus:
    """Serve any number of clients, until stopped.

    Each option can also come from a variable: --max-size from GATORD_PY_MAX_SIZE, and so on.
    """
    runtime.prepare(daemon=True)
    import uvloop

    from gatord_py.capture.exchange.model_files import keep_models, read_models
    from gatord_py.capture.format.manifest import Manifest
    from gatord_py.capture.writing.writer import CaptureWriter
    from gatord_py.extras import require
    from gatord_py.model import LIVE
    from gatord_py.server import Server
    from gatord_py.server.commands.command_file import read_command_file
    from gatord_py.server.intake.listeners import Listener
    from gatord_py.views.logs import start_logging
    from gatord_py.views.output import output_in_background

    display = _Display(**shown, query=Query(counters=bool(counters), deadline=deadline))
    start_logging(display.log_format)
    if file and (counters or timeline is not None):
        raise UsageError("with --file the server sends only what the file says: use SET, ENABLE or DISABLE there")
    commands = read_command_file(file) if file else None
    graphs, limits = read_models(model), None
    if budgets:
        from gatord_py.analysis.gate.budget_file import read_budgets

        limits = read_budgets(budgets)
    if display.http:
        require("http")
    with output_in_background(), ExitStack() as stack:
        addresses = _addresses(sockets, tcp, namespace) if sockets or tcp or namespace or not on else []
        listeners = [stack.enter_context(Listener.bind(address)) for address in addresses]
        capture = None
        if output:
            capture = stack.enter_context(
                CaptureWriter(output, Manifest.here(dict(tags)), if_exists="append", max_bytes=max_size, rotate=rotate)
            )
            keep_models(capture, capture.run, graphs)
        server = Server(
            listeners=listeners,
            output=capture,
            counters=counters,
            period=period,
            timeline=timeline,
            host=host,
            commands=commands,
            unhurried=not (display.echo or commands),
            retention=replace(LIVE, executions=_EXECUTIONS_FOR_BUDGETS) if limits else LIVE,
        )
        minutes = None
        if limits:
            from gatord_py.analysis.monitor.minute_budgets import MinuteBudgets

            minutes = MinuteBudgets(server.model, limits, capture.manifest.tags if capture else dict(tags))
        boards: AbstractAsyncContextManager[None] = nullcontext()
        if on:
            from gatord_py.launch.board.serving import serving_boards

            boards = serving_boards(server, list(dict.fromkeys(on)), board_folder, host)
        uvloop.run(_serve(server, boards, display, graphs, minutes))
        stack.close()
        if os.getpid() == 1:
            _outlast_clients(server)
    return ExitStatus.BAD_INPUT if capture and capture.failure else ExitStatus.OK


def _outlast_clients(server: "Server") -> None:
    """When a container's first process ends, so does the one that keeps Arm NN's sockets open."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if not server.holder.wait_for_clients(0):
            log.warning("the capture is finished; waiting for Arm NN to end, since it aborts if its socket closes")
            server.holder.wait_for_clients()


async def _serve(
    server: "Server",
    boards: AbstractAsyncContextManager[None],
    display: _Display,
    graphs: list["ModelGraph"],
    budgets: "MinuteBudgets | None",
) -> None:
    import asyncio

    from gatord_py.launch.lifetime import on_signals, unless_set, until
    from gatord_py.launch.model_serving import joining_models
    from gatord_py.views.serving.departures import report_departures
    from gatord_py.views.serving.monitor import Monitor

    stop = asyncio.Event()
    report_departures(server, display.query, display.log_format == "json")
    if display.echo:
        from gatord_py.views.serving.echo import Echo

        Echo(server)
    async with AsyncExitStack() as stack:
        stack.enter_context(on_signals(lambda _: stop.set()))
        monitor = Monitor(server, budgets)
        await stack.enter_async_context(monitor.running())
        if display.http:
            from gatord_py.views.http.application import serving_http

            log.info(
                "the live page is at %s",
                await stack.enter_async_context(
                    serving_http(server, display.http, display.http_host, display.query.deadline, monitor)
                ),
            )
        # A full collection stops the reading threads too, so what start-up made is put out of its reach.
        gc.freeze()
        await stack.enter_async_context(joining_models(server.model, graphs))
        await stack.enter_async_context(server)
        recording = f", recording to {server.capture.path}" if server.capture else ""
        if server.addresses:
            log.info("listening on %s%s", " and ".join(map(str, server.addresses)), recording)
        elif recording:
            log.info(recording.removeprefix(", "))
        if not await unless_set(stop, stack.enter_async_context(boards)):
            return
        if sys.stdout.isatty() and display.log_format == "text" and not display.echo:
            from gatord_py.views.serving.live import live_table

            await stack.enter_async_context(live_table(server))
        await until(stop, display.max_duration)
        log.info("stopping")


@click.command(cls=_FromEnvironment)
@_listening
@click.option("--timeout", type=options.SECONDS, default="3s", help="How long to wait for the answer.")
def health(sockets: Any, tcp: Any, namespace: str | None, timeout: float) -> ExitStatus:
    """Exit 0 if a server answers, and 1 if not: a container's health check."""
    for address in _addresses(sockets, tcp, namespace):
        try:
            # The kernel completes a connection by itself, but only the server's event loop closes one.
            with address.connect(timeout or None) as probe:
                probe.shutdown(socket.SHUT_WR)
                probe.recv(1)
        except OSError as error:
            click.echo(f"gatord-py: nothing answers on {address}: {error.strerror or error}", err=True)
            return ExitStatus.FAILED
    return ExitStatus.OK
