"""Profiling a Python pipeline: declare a network, then `with network.inference():` and `with layer:`."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, Token
from threading import get_native_id
from time import monotonic_ns
from typing import Protocol

_current: ContextVar["Inference | None"] = ContextVar("gatord_py.inference", default=None)
_NOT_RECORDED = nullcontext()


class Sink(Protocol):
    recording: bool

    def finished(self, inference: "Inference") -> None: ...

    def outside_inference(self) -> None: ...


class Layer:
    """A context manager that times its block as one execution of this layer."""

    __slots__ = ("_sink", "backend", "guid", "inputs", "name", "network", "workload")

    def __init__(self, network: "Network", name: str, backend: str, inputs: list["Layer"]) -> None:
        self.network, self.name, self.backend, self.inputs = network, name, backend, inputs
        self.guid = self.workload = -1  # given when it is first described
        self._sink = network.sink

    def __enter__(self) -> None:
        if (inference := _current.get()) is not None and inference.network is self.network:
            inference.begun[self] = monotonic_ns()
        elif self._sink.recording:
            self._sink.outside_inference()

    def __exit__(self, *_: object) -> None:
        if (inference := _current.get()) is not None and (start := inference.begun.pop(self, None)):
            inference.spans.append((self, start, monotonic_ns()))


class Inference:
    __slots__ = ("_token", "begun", "end", "network", "spans", "start", "thread")

    def __init__(self, network: "Network") -> None:
        self.network = network
        self.begun: dict[Layer, int] = {}
        self.spans: list[tuple[Layer, int, int]] = []

    def __enter__(self) -> None:
        self._token: Token[Inference | None] = _current.set(self)
        self.thread = get_native_id()
        self.start = monotonic_ns()

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.end = monotonic_ns()
        _current.reset(self._token)
        # The time of an inference that raised would pass for a fast one.
        if error is None:
            self.network.sink.finished(self)


class Network:
    """Made by `ProfilingService.network`."""

    def __init__(self, sink: Sink, unload: Callable[["Network"], None]) -> None:
        self.sink = sink
        self.layers: list[Layer] = []
        self.guid = -1
        self.described: int | None = None  # how many of its layers the server has been told of
        self._unload = unload

    def layer(self, name: str, *, backend: str = "Python", inputs: Iterable[Layer] | None = None) -> Layer:
        """Add a layer, fed by `inputs` or else by the layer before."""
        self.layers.append(Layer(self, name, backend, self.layers[-1:] if inputs is None else list(inputs)))
        return self.layers[-1]

    def inference(self) -> AbstractContextManager[None]:
        return Inference(self) if self.sink.recording else _NOT_RECORDED

    def unload(self) -> None:
        """Stop describing this network to servers."""
        self._unload(self)
