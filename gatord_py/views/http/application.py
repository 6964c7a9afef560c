"""The live page, the JSON API, the health check and the metrics."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gatord_py.address import TcpAddress
from gatord_py.analysis.report.build import build_report, plain
from gatord_py.analysis.report.query import Query
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.reading.window import Window
from gatord_py.errors import CaptureError, UsageError
from gatord_py.server import Server
from gatord_py.server.intake.listeners import Listener
from gatord_py.views.http.connections import HttpConnections
from gatord_py.views.http.disk import DiskReader, Question
from gatord_py.views.metrics import registry_for
from gatord_py.views.page import html as page
from gatord_py.views.page.live import LivePage

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_WINDOW = ("since", "until", "app")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


class _Site:
    def __init__(self, server: Server, address: TcpAddress, hosts: Iterable[str]) -> None:
        self._server = server
        self._registry = registry_for(server)
        self._page = page.render(None).encode()
        self._live, self._disk = LivePage(server.model), DiskReader()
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
        return self._server.capture.manifest if self._server.capture else Manifest()

    async def _index(self, _: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def _page_data(self, request: web.Request) -> web.Response:
        asked, capture = request.query, self._server.capture
        if "recorded" not in asked:
            text = self._live.answer(asked.get("client"), asked.get("server"), self._manifest, capture is not None)
            return web.json_response(text=text)
        if capture is None:
            raise UsageError("nothing is on disk: start serve with -o DIR")
        question = Question(str(capture.path.resolve()), _window(request), {}, for_page=True)
        return web.json_response(body=await self._disk.answer(question))

    async def _report(self, request: web.Request) -> web.Response:
        asked, window, model = request.query, _window(request), self._server.model
        try:
            options: dict[str, Any] = {"warmup": int(asked.get("warmup", 1)), "by": asked.get("by", "layer")}
        except ValueError:
            raise UsageError(f"warmup must be a whole number, not {asked['warmup']!r}") from None
        query, chosen = Query(**options), None
        if "stream" in asked:
            chosen = next((stream for stream in model.streams if str(stream.id) == asked["stream"]), None)
            if chosen is None:
                raise web.HTTPNotFound(text="No such stream is in memory.\n")

        if window and self._server.capture:
            question = Question(
                str(self._server.capture.path.resolve()), window, options, chosen.info.file if chosen else None
            )
            return web.json_response(body=await self._disk.answer(question))
        part = Capture(model, self._manifest).select(**window)
        streams = [stream for stream in part.streams if chosen is None or stream.id == chosen.id]
        return web.json_response(text=page.ENCODER.encode(build_report(streams, part.manifest, query).to_dict()))

    async def _streams(self, _: web.Request) -> web.Response:
        streams = [
            {
                "id": s.id,
                "pid": s.pid,
                "peer": s.info.peer,
                "connected": not s.closed,
                "bytes": s.bytes,
                "inferences": s.inference_count,
                "loss": plain(s.loss),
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
async def serving_http(server: Server, address: TcpAddress, hosts: Iterable[str] = ()) -> AsyncIterator[str]:
    """Yields the page's URL."""
    connections = HttpConnections()
    application = _Site(server, address, hosts).application(connections)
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
