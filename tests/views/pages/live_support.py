"""A real server and its clients, for the live page. Run as a program, it is a server with little memory."""

import asyncio
import sys
from dataclasses import replace

from gatord_py.address import TcpAddress
from gatord_py.model.retention import LIVE
from gatord_py.server import Server
from gatord_py.views.http.application import serving_http
from tests.support import connect
from tests.synthetic import Client

ROWS_IN_MEMORY = 300


class Running:
    """A client that stays connected."""

    def __init__(self, name, layers, pid):
        self.client, self.socket = Client(pid=pid), connect(name)
        self.loaded = self.client.load(layers)

    def infer(self, count, durations, pause=0):
        for _ in range(count):
            self.client.infer(self.loaded, durations)
            self.client.now += pause
        self.socket.sendall(bytes(self.client))
        self.client.packets.clear()


async def serve_forgetfully(name, port, output=None):
    server = Server(socket=name, output=output, retention=replace(LIVE, executions=ROWS_IN_MEMORY))
    async with server, serving_http(server, TcpAddress("127.0.0.1", int(port))) as url:
        print("listening on", url, file=sys.stderr, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve_forgetfully(*sys.argv[1:]))
