"""The client side of the protocol, with the behaviour of Arm NN's profiling service."""

from gatord_py.device.backend import Backend, CounterValues
from gatord_py.device.registry import BackendRegistry
from gatord_py.device.selection import Selection
from gatord_py.device.service import ProfilingService, State
from gatord_py.device.spans import Layer, Network
from gatord_py.device.timeline import Timeline, static_guid
from gatord_py.errors import BackendProfilingError, RegistrationError

__all__ = [
    "Backend",
    "BackendProfilingError",
    "BackendRegistry",
    "CounterValues",
    "Layer",
    "Network",
    "ProfilingService",
    "RegistrationError",
    "Selection",
    "State",
    "Timeline",
    "static_guid",
]
