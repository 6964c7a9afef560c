"""`serve --echo`: the text view of `dump`, live."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakKeyDictionary

from gatord_py.analysis.protocol.listing import Lister, command_item
from gatord_py.errors import ProtocolError
from gatord_py.server import Connection, Received, Sent, Server
from gatord_py.views.dump import text_line
from gatord_py.views.output import wait_for_room

_ECHO_SLICE_BYTES = 8192


class Echo:
    def __init__(self, server: Server) -> None:
        self._listers: WeakKeyDictionary[Connection, tuple[Lister, int] | None] = WeakKeyDictionary()
        server.on(Received, self._echo)
        server.on(Sent, self._echo)

    async def _echo(self, connection: Connection, event: Received | Sent) -> None:
        if isinstance(event, Sent):
            self._print(connection, [text_line(command_item(event.command))])
            return
        if (state := self._listers.setdefault(connection, (Lister(), 0))) is None:
            return
        (lister, expected), self._listers[connection] = state, None
        if event.offset != expected:
            self._print(connection, ["the echo fell behind and has stopped; `gatord-py dump` shows a capture whole"])
            return
        with suppress(ProtocolError):  # the server logs it
            for start in range(0, len(event.data), _ECHO_SLICE_BYTES):
                self._print(connection, map(text_line, lister.feed(event.data[start : start + _ECHO_SLICE_BYTES])))
                await wait_for_room()
            self._listers[connection] = lister, expected + len(event.data)

    def _print(self, connection: Connection, lines: Iterable[str]) -> None:
        sys.stdout.write("".join(f"[{connection.stream.id}]{line}\n" for each in lines for line in each.split("\n")))
