"""Models with known contents, made without a stream."""

import numpy as np

from gatord_py.analysis.report.build import build_report
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Layer, Model, Network, StreamInfo


class Program:
    """One process, whose clock moves on as it works."""

    def __init__(self, model=None):
        self.model = model or Model()
        self.stream = self.model.open_stream(StreamInfo())
        self.now = 10**9

    def load(self, names, backends=()):
        layers = [Layer(index, name, backends[index] if backends else "CpuAcc") for index, name in enumerate(names)]
        self.stream.networks.append(Network(len(self.stream.networks) + 1, layers, loaded_at=self.now))
        self.now += 1000
        return self.stream.networks[-1]

    def infer(self, network, times, pause=1000, thread=1):
        """A row of `times` for each inference, holding each layer's duration. A pause follows each."""
        times = np.array(times, np.int64, ndmin=2)
        durations = times.sum(axis=1)
        starts = self.now + np.cumsum(durations + pause) - durations - pause
        count, layers = times.shape
        network.add_inferences(
            {
                "start": starts,
                "duration": durations,
                "thread": np.full(count, thread),
                "executions": np.full(count, layers),
            },
            {
                "layer": np.tile(np.arange(layers), count),
                "start": (starts[:, None] + np.cumsum(times, axis=1) - times).ravel(),
                "duration": times.ravel(),
                "thread": np.full(times.size, thread),
            },
        )
        self.now = int(starts[-1] + durations[-1] + pause)

    def report(self, **options):
        return build_report(self.model.streams, Manifest(), Query(**options))


def ran(times, names=None, backends=()):
    """A program that ran one network."""
    program = Program()
    program.infer(program.load(names or [f"l{index}" for index in range(len(times[0]))], backends), times)
    return program
