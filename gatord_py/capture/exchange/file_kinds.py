"""The kinds of file that other sources bring. A new kind is one row here.

A function is named as `module:function`, and is imported only when there is a file for it.
"""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

from gatord_py.errors import CaptureError
from gatord_py.model import Model

HEAD_BYTES = 64 << 10


class Recording(Protocol):
    """A capture that is being written, as a source that keeps a file in it sees it."""

    path: Path

    def attach(self, name: str, data: bytes) -> None: ...


class Attachment(NamedTuple):
    """Files that a source keeps in a capture folder. What they add to the model travels in archives."""

    pattern: str  # a glob for their names
    apply: str  # (model, {name: bytes}) -> None; it raises `CaptureError` if a file is damaged
    whole: bool = False  # it needs every inference, even if only a window is asked for

    def files_in(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(self.pattern))


class Format(NamedTuple):
    """A file that opens wherever a capture does."""

    recognises: str  # (its first bytes, or none for a folder; path) -> bool
    read: str  # (path) -> Model


ATTACHMENTS = [
    Attachment("cpu-*.npz", "gatord_py.sources.host.perf_file:attach"),
    # Kernels come before models, since the shapes that they may hold help to check a model.
    Attachment("kernels-*.txt", "gatord_py.capture.exchange.builtin_files:apply", whole=True),
    Attachment("models-*.json", "gatord_py.capture.exchange.model_files:apply"),
]
FORMATS = [
    Format("gatord_py.capture.exchange.model_files:recognises", "gatord_py.capture.exchange.model_files:refuse"),
    Format("gatord_py.capture.exchange.builtin_files:recognises", "gatord_py.capture.exchange.builtin_files:read"),
    Format("gatord_py.capture.exchange.unread_files:recognises", "gatord_py.capture.exchange.unread_files:refuse"),
]


def need_every_inference(folder: Path) -> bool:
    return any(row.whole and row.files_in(folder) for row in ATTACHMENTS)


def apply_attachments(model: Model, folder: Path) -> list[str]:
    """Returns a warning for each kind that was damaged."""
    warnings = []
    for row in ATTACHMENTS:
        if paths := row.files_in(folder):
            try:
                _function(row.apply)(model, {path.name: path.read_bytes() for path in paths})
            except CaptureError as error:
                warnings.append(f"{str(error).rstrip('.')}. The capture is read without it.")
    return warnings


def read_other_format(path: Path) -> Model | None:
    head = b""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    return next((_function(row.read)(path) for row in FORMATS if _function(row.recognises)(head, path)), None)


def _function(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = resolve_name(name)
    return function
