"""What was measured, as plain data that any source can fill. No I/O, no formatting."""

from gatord_py.model.counters import Counter, Counters
from gatord_py.model.entities import Entity
from gatord_py.model.loss import Loss
from gatord_py.model.machine import Machine
from gatord_py.model.model import Model
from gatord_py.model.network import UNATTRIBUTED, Layer, Network
from gatord_py.model.process import Process
from gatord_py.model.retention import EVERYTHING, LIVE, Retention
from gatord_py.model.stream import Stream, StreamInfo

__all__ = [
    "EVERYTHING",
    "LIVE",
    "UNATTRIBUTED",
    "Counter",
    "Counters",
    "Entity",
    "Layer",
    "Loss",
    "Machine",
    "Model",
    "Network",
    "Process",
    "Retention",
    "Stream",
    "StreamInfo",
]
