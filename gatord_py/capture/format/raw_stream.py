"""The raw bytes of a stream, wherever they are kept."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from gatord_py.frozen import frozen
from gatord_py.model import Stream, StreamInfo

CHUNK_BYTES = 1536 << 10

Progress = Callable[[int], None]  # told of each further amount of work done


@frozen
class RawStream:
    """The bytes that one client sent, or those of them that are left."""

    info: StreamInfo
    size: int
    read: Callable[[int, int], bytes]  # (offset, most bytes)
    fill: Callable[[Stream], None] | None = None  # adds what the file holds beside these bytes
    gap: tuple[int, int] | None = None  # (offset, size) of whole packets that are gone; `read` passes over them
    missing: str | None = None  # if bytes are gone, a sentence that says so
    ongoing: bool = False  # its client is still connected, so where it stops is no end
    follows: bool = False  # it comes after another stream in the same file
    keeps: object = None  # whatever must live for its files to stay where they are

    @classmethod
    def none(cls, stream: Stream) -> "RawStream":
        """For a stream that was not made from any."""
        return cls(stream.info, 0, lambda *_: b"")

    @property
    def is_annotations(self) -> bool:
        """Otherwise it is in Arm NN's protocol."""
        from gatord_py.wire.annotations.schemas import GREETING

        return self.size > len(GREETING) and self.read(0, len(GREETING)) == GREETING

    def left_out(self) -> "RawStream":
        """For what knows only Arm NN's protocol."""
        return RawStream(self.info, 0, lambda *_: b"", missing=f"{self.info.file} holds annotations, and is left out")

    def chunks(self, first: int = CHUNK_BYTES) -> Iterator[bytes]:
        offset = 0
        # Stops at the size it had when listed, since a daemon may still be adding to it.
        while chunk := self.read(offset, min(CHUNK_BYTES if offset else first, self.size - offset)):
            offset += len(chunk)
            yield chunk

    def split(self, at: int) -> tuple["RawStream", "RawStream"]:
        """For a file that holds one stream after another."""
        info = replace(self.info, run=self.info.run + 1)
        rest = RawStream(info, self.size - at, lambda offset, size: self.read(at + offset, size), follows=True)
        return replace(self, size=at), rest
