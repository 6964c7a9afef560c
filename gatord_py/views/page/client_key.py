"""How the live page, and a link to it, name a client."""

from typing import NamedTuple

from gatord_py.errors import UsageError
from gatord_py.model import Stream


class ClientKey(NamedTuple):
    """It finds the same client in memory and on disk, and no other after the server has been restarted."""

    id: int  # in the server that it connected to; the capture numbers its streams afresh
    pid: int  # 0 if it is not known
    started_us: int

    @classmethod
    def of(cls, stream: Stream) -> "ClientKey":
        return cls(stream.id, stream.pid or 0, round((stream.info.started or 0) * 1e6))

    @classmethod
    def parse(cls, text: str) -> "ClientKey":
        try:
            return cls(*map(int, text.split("-")))
        except (TypeError, ValueError):
            raise UsageError(f"{text!r} does not name a client") from None

    def __str__(self) -> str:
        return "-".join(map(str, self))

    def names(self, stream: Stream) -> bool:
        return ClientKey.of(stream).started_us == self.started_us
