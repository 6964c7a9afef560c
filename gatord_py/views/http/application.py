"""The live page, the JSON API, the health check and the metrics."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gatord_py.address import TcpAddress
from gatord_py.analysis.monitor.received import as_received, loss_in_memory
from gatord_py.analysis.report.build import build_report, plain
from gatord_py.analysis.report.query import Query
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import NO_BOUNDS, Manifest
from gatord_py.capture.reading.window import Window
from gatord_py.errors import CaptureError, UsageError
from gatord_py.server import Server
from gatord_py.server.intake.listeners import Listener
from gatord_py.views.http.connections import HttpConnections
from gatord_py.views.http.disk import DiskReader, Question
from gatord_py.views.page import html as page
from gatord_py.views.page.capture import LIVE_EXECUTIONS, CaptureView
from gatord_py.views.page.live import LivePage
from gatord_py.views.page.stretch import Stretch
from gatord_py.views.serving.metrics import registry_for
from gatord_py.views.serving.monitor import Monitor

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_WINDOW = ("since", "until", "app")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


class _Site:
    def __init__(
        self, server: Server, address: TcpAddress, hosts: Iterable[str], deadline: str | None, monitor: Monitor
    ) -> None:
        self._server, self._deadline, self._monitor = server, deadline, monitor
        query = Query(deadline=deadline)
        self._registry = registry_for(server, monitor, query.deadline_ns)
        self._page = page.render(None).encode()
        self._live, self._disk = LivePage(server.model, query), DiskReader()
        self._public = not _is_loopback(address.host)
        own = (socket.gethostname(),) if self._public else ()
        self._hosts = {host.casefold() for host in ("localhost", address.host, *own, *hosts)}

    def application(self, connections: HttpConnections) -> web.Application:
        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            if not self._is_ours(request.headers.get("Host", "")):
                raise web.HTTPForbidden(
                    text="This Host is not allowed. If it is this server's name, pass it to --http-host.\n"
                )
            try:
                with connections.answering(request.transport):
                    if request.path != "/healthz":
                        await self._server.catch_up()
                    response = await handler(request)
            except UsageError as error:
                response = web.Response(status=400, text=f"{error}\n")
            except CaptureError as error:
                response = web.Response(status=500, text=f"The capture cannot be read: {error}\n")
            response.headers.update(_HEADERS)
            return response

        application = web.Application(middlewares=[guarded])
        routes = {
            "/": self._index,
            "/api/page": self._page_data,
            "/api/page/recorded": self._recorded_page,
            "/api/page/stretch": self._stretch,
            "/api/report": self._report,
            "/api/streams": self._streams,
            "/healthz": self._health,
            "/metrics": self._metrics,
        }
        application.add_routes(web.get(path, handler) for path, handler in routes.items())
        return application

    def _is_ours(self, header: str) -> bool:
        """Any web page can point a name of its own at this machine, and would then be allowed to read the answers."""
        name = (header.partition("]")[0][1:] if header.startswith("[") else header.partition(":")[0]).casefold()
        try:
            return ipaddress.ip_address(name).is_loopback or self._public
        except ValueError:
            return name in self._hosts

    @property
    def _manifest(self) -> Manifest:
        """For reports of what is in memory, which a short recording leaves whole."""
        capture = self._server.capture
        if capture is None:
            return Manifest()
        short = f"The capture on disk is short: {capture.failure}. These figures, from memory, lose nothing by that."
        return replace(
            capture.manifest, short=None, bounds=list(NO_BOUNDS), warnings=[short] if capture.failure else []
        )

    @property
    def _capture_path(self) -> str:
        if self._server.capture is None:
            raise UsageError("nothing is on disk: start serve with -o DIR")
        return str(self._server.capture.path.resolve())

    async def _index(self, _: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def _page_data(self, request: web.Request) -> web.Response:
        asked, is_recording = request.query, self._server.capture is not None
        text = self._live.answer(
            asked.get("client"), asked.get("server"), self._manifest, is_recording, self._monitor.incidents()
        )
        return web.json_response(text=text)

    async def _recorded_page(self, request: web.Request) -> web.Response:
        options, client = {"deadline": self._deadline}, request.query.get("client")
        question = Question(self._capture_path, _window(request), options, for_page=True, client=client)
        return web.json_response(body=await self._disk.answer(question))

    async def _stretch(self, request: web.Request) -> web.Response:
        """From memory if that still has it, and otherwise from the disk if there is a capture."""
        client = request.query.get("client", "")
        stream = self._live.find(client)
        if stream is None:
            raise web.HTTPNotFound(text="The client has left the server's memory.\n")
        stretch = Stretch(stream, _whole_number(request, "from", 0), _whole_number(request, "to", 0))
        if self._server.capture and not stretch.is_in_memory:
            question = Question(self._capture_path, stretch.window, {}, client=client, axis_zero=stretch.axis_zero)
            return web.json_response(body=await self._disk.answer(question))
        part = Capture(self._server.model, Manifest()).select(**stretch.window, app=stream.pid)
        view = CaptureView([each for each in part.streams if each.id == stream.id], part.manifest, Query())
        data = view.data("", LIVE_EXECUTIONS, axis_zero=stretch.axis_zero)
        return web.json_response(text=page.ENCODER.encode({"captures": [data], "is_whole": stretch.is_in_memory}))

    async def _report(self, request: web.Request) -> web.Response:
        asked, window, model = request.query, _window(request), self._server.model
        options: dict[str, Any] = {"warmup": _whole_number(request, "warmup", 1), "by": asked.get("by", "layer")}
        options["deadline"] = asked.get("deadline", self._deadline)
        query, chosen = Query(**options), None
        if "stream" in asked:
            chosen = next((stream for stream in model.streams if str(stream.id) == asked["stream"]), None)
            if chosen is None:
                raise web.HTTPNotFound(text="No such stream is in memory.\n")

        if window and self._server.capture:
            question = Question(self._capture_path, window, options, chosen.info.file if chosen else None)
            return web.json_response(body=await self._disk.answer(question))
        part = Capture(model, self._manifest).select(**window)
        streams = [as_received(stream) for stream in part.streams if chosen is None or stream.id == chosen.id]
        report = build_report(streams, part.manifest, query)
        if not window:  # the log remembers more than the model does
            told = [each for each in self._monitor.incidents() if chosen is None or each.pid == chosen.pid]
            report = replace(report, incidents=told)
        return web.json_response(text=page.ENCODER.encode(report.to_dict()))

    async def _streams(self, _: web.Request) -> web.Response:
        streams = [
            {
                "id": s.id,
                "pid": s.pid,
                "peer": s.info.peer,
                "connected": not s.closed,
                "bytes": s.bytes,
                "inferences": s.inference_count,
                "loss": plain(loss_in_memory(s)),
                "error": s.error,
            }
            for s in self._server.model.streams
        ]
        return web.json_response(text=page.ENCODER.encode({"streams": streams}))

    async def _health(self, _: web.Request) -> web.Response:
        failure = self._server.capture and self._server.capture.failure
        # Still 200 when the disk is full: a restart would not mend that, and could kill the application.
        return web.json_response({"status": "degraded" if failure else "ok", "recording": failure})

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def _whole_number(request: web.Request, name: str, default: int) -> int:
    try:
        return int(request.query.get(name, default))
    except ValueError:
        raise UsageError(f"{name} must be a whole number, not {request.query[name]!r}") from None


def _window(request: web.Request) -> dict[str, str]:
    """A text that is not a time is refused here, before a process is started for it."""
    window = {name: request.query[name] for name in _WINDOW if request.query.get(name, "").strip()}
    Window.of(**window)
    return window


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@asynccontextmanager
async def serving_http(
    server: Server,
    address: TcpAddress,
    hosts: Iterable[str] = (),
    deadline: str | None = None,
    monitor: Monitor | None = None,
) -> AsyncIterator[str]:
    """Yields the page's URL."""
    connections = HttpConnections()
    application = _Site(server, address, hosts, deadline, monitor or Monitor(server)).application(connections)
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    with Listener.bind(address) as listener:
        await runner.setup()
        assert runner.server
        tasks = [asyncio.create_task(connections.accept(listener.socket, runner.server))]
        tasks.append(asyncio.create_task(connections.watch()))
        try:
            yield f"http://{listener.address}/"
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await runner.cleanup()
