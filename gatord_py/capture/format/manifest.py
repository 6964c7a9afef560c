"""manifest.json: what a capture's streams cannot say for themselves."""

import json
import platform
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from gatord_py.capture.format import plain_data
from gatord_py.errors import CaptureError
from gatord_py.model import Machine, StreamInfo

FILE_NAME = "manifest.json"
FORMAT = 3
NO_BOUNDS = (0, 0)  # of a part that is not all that ran between two times, such as one process

_LATEST_TIME = 1 << 32  # in Unix time, the year 2106
_NUMBER = (int, float)
_TYPES: dict[str, Any] = {
    "tags": dict, "command": list, "host": str, "cpu_model": str, "governor": str,
    "options": dict, "created": _NUMBER, "short": str, "rotates": bool, "window": str, "bounds": list, "stopped": dict,
}  # fmt: skip


class DamagedManifestError(CaptureError):
    """The streams can still be read without it."""


@dataclass
class Manifest:
    tags: dict[str, str] = field(default_factory=dict)
    command: list[str] | None = None
    host: str | None = None
    cpu_model: str | None = None
    governor: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    created: float | None = None  # Unix time
    short: str | None = None  # why some of what clients sent was not recorded
    streams: list[StreamInfo] = field(default_factory=list)
    rotates: bool = False  # its oldest data may have been dropped on purpose
    window: str | None = None  # if it holds only a part of what was recorded, a sentence that says which
    bounds: list[int] | None = None  # of that part, in Unix ns
    stopped: dict[str, float] = field(default_factory=dict)  # by run, the Unix time at which recording ended

    # What was found in reading the capture. These are not stored.
    recording: bool = False  # a server is still adding to it
    warnings: list[str] = field(default_factory=list)  # of damage
    notes: list[str] = field(default_factory=list)

    @classmethod
    def here(cls, tags: dict[str, str] | None = None, command: list[str] | None = None) -> "Manifest":
        """A manifest for a capture made now, on this machine."""
        from gatord_py.sources.host.machine_facts import this_machine  # reading a capture has no need of it

        machine = this_machine()
        machine.name, machine.cpu_model = machine.name or platform.node(), machine.cpu_model or platform.machine()
        return cls.of(machine, tags, command)

    @classmethod
    def of(cls, machine: Machine, tags: dict[str, str] | None, command: list[str] | None) -> "Manifest":
        """A manifest for a capture made now, of that machine."""
        manifest = cls(dict(tags or {}), command, created=time.time())
        manifest.take_machine(machine)
        return manifest

    def take_machine(self, machine: Machine) -> None:
        self.host, self.cpu_model, self.governor = machine.name, machine.cpu_model, machine.governor

    @classmethod
    def parse(cls, text: bytes, path: Path) -> "Manifest":
        try:
            document = json.loads(text)
            version = _checked(document, {"format": int}).get("format")
            if version is None:
                raise ValueError("it has no format version")
            if version > FORMAT:
                raise CaptureError(f"{path} has format {version}, which needs a newer gatord-py")
            entries = _checked(document, {"streams": list}).get("streams", [])
            manifest = cls(**_checked(document, _TYPES), streams=[_stream(entry) for entry in entries])
            _check_times(manifest)
        except (ValueError, RecursionError) as error:
            raise DamagedManifestError(f"{path} is not a capture's manifest: {error}") from error
        manifest.tags = {key: str(value) for key, value in manifest.tags.items()}
        manifest.command = manifest.command and list(map(str, manifest.command))
        return manifest

    def write(self, out: IO[str], entries: Iterable[str]) -> None:
        """Write it with these `entry` lines as its streams, which need not all be in memory."""
        head = {"format": FORMAT} | {name: getattr(self, name) for name in _TYPES}
        out.write(json.dumps(head, indent=1).removesuffix("\n}") + ',\n "streams": [')
        for index, line in enumerate(entries):
            out.write(f"{',' if index else ''}\n  {line}")
        out.write("\n ]\n}\n")


def entry(info: StreamInfo) -> str:
    return json.dumps(plain_data.dump(info))


def _checked(document: object, types: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise ValueError(f"expected an object, not {type(document).__name__}")
    given = {name: document[name] for name in types if document.get(name) is not None}
    for name, value in given.items():
        if not isinstance(value, types[name]):
            raise ValueError(f"{name!r} cannot be {type(value).__name__}")
    return given


def _check_times(manifest: Manifest) -> None:
    seconds = [manifest.created or 0, *manifest.stopped.values()]
    if not all(isinstance(each, _NUMBER) and abs(each) < _LATEST_TIME for each in seconds):
        raise ValueError("the times at which it began and stopped are not dates")
    if manifest.bounds is not None and list(map(type, manifest.bounds)) != [int, int]:
        raise ValueError("'bounds' must be two whole numbers")


def _stream(document: object) -> StreamInfo:
    info = plain_data.load(StreamInfo, document)
    if not info.file or Path(info.file).name != info.file or not info.file.isprintable():
        raise ValueError(f"a stream's file must be a name in the same folder, not {info.file!r}")
    if not all(abs(moment or 0) < _LATEST_TIME for moment in (info.started, info.ended)):
        raise ValueError(f"the times of {info.file} are not dates")
    if not all("command" in _checked(command, {"command": str}) for command in info.commands or ()):
        raise ValueError(f"a command sent to {info.file} has no name")
    return info
