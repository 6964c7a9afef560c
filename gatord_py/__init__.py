"""A profiling server for Arm NN. docs/reference/python.md describes this interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gatord_py.errors import GatordError

if TYPE_CHECKING:
    from gatord_py.api import Capture, open
    from gatord_py.server import Server

__all__ = ["Capture", "GatordError", "Server", "open"]

# Imported on first use, so that `--help` and the pytest plugin do not pay for NumPy.
_HOMES = {"Capture": "gatord_py.api", "open": "gatord_py.api", "Server": "gatord_py.server"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
