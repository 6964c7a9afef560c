"""Nights whose every inference is known, put straight into a model; and a real program that goes wrong on demand."""

import subprocess
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.declared import PRELOAD_MARK, Metadata
from gatord_py.model import Layer, Model, Network, StreamInfo

SECOND, MS = 10**9, 10**6
MIDNIGHT = int(datetime(2027, 1, 31, tzinfo=timezone.utc).timestamp())
BOOTED = 1000 * SECOND  # a client's own clock at midnight
LAYERS = {"heavy": 0.9, "light": 0.1}


def build_night_app(folder):
    source, program = Path(__file__).with_name("night_app.cpp"), Path(folder, "night_app").absolute()
    subprocess.run(["g++", "-std=c++17", "-rdynamic", source, "-o", program, "-larmnn", "-pthread"], check=True)
    return program


def steady(first, last, period=0.1):
    """When each inference starts, in seconds after midnight."""
    return np.arange(first, last, period)


def infer(network, starts, frozen=None):
    """Each takes 10 ms. `frozen` has, by row, the seconds for which one stood still in the light layer."""
    starts = BOOTED + (np.asarray(starts) * SECOND).astype(np.int64)
    layers = np.tile([round(10 * MS * share) for share in LAYERS.values()], (len(starts), 1))
    for row, seconds in (frozen or {}).items():
        layers[row, 1] += seconds * SECOND
    ones = np.ones(len(starts), np.int64)
    network.add_inferences(
        {"start": starts, "duration": layers.sum(axis=1), "thread": ones, "executions": 2 * ones},
        {
            "layer": np.tile([0, 1], len(starts)),
            "start": (starts[:, None] + layers.cumsum(axis=1) - layers).ravel(),
            "duration": layers.ravel(),
            "thread": np.ones(layers.size, np.int64),
        },
    )


class Night:
    def __init__(self, model=None):
        self.model = model or Model()

    def process(self, starts, until, *, frozen=None, name="camera", run=1, **ending):
        """It is connected up to `until`, or still if that is None. `ending` has fields of `Stream`."""
        starts = np.concatenate(starts) if isinstance(starts, list) else starts
        pid, ended = 100 + self.model.streams_opened, None if until is None else MIDNIGHT + until
        stream = self.model.open_stream(StreamInfo(f"local:{pid}", run, pid, None, MIDNIGHT + starts[0], ended, []))
        stream.metadata = Metadata(
            pid, f"ring{PRELOAD_MARK}" if "process_ended" in ending else "", "", "Armnn 22.0", name, 1, 4096, ()
        )
        stream.clock.add(BOOTED, MIDNIGHT * SECOND)
        stream.networks = [Network(1, [Layer(index, name, "CpuAcc") for index, name in enumerate(LAYERS)])]
        infer(stream.networks[0], starts, frozen)
        vars(stream).update(ending, closed=until is not None)
        return stream

    def capture(self, stopped=None, command=None):
        """By default it is served, until its last client has left."""
        return Capture(
            self.model,
            Manifest(
                command=command,
                options={"addresses": []},
                streams=[stream.info for stream in self.model.streams],
                stopped={"1": MIDNIGHT + stopped} if stopped else {},
            ),
        )


def told(incidents):
    """Each one's kind, and its start and length in whole seconds."""
    return [
        (each.kind, round(each.start_unix_ns / SECOND - MIDNIGHT), round(each.duration_ns / SECOND))
        for each in incidents
    ]


def bad_night():
    """Frozen from 100 s to 125 s, gone from 200 s to 270 s, and silent from 370 s to the end at 510 s."""
    night = Night()
    night.process([steady(0, 100.05), steady(125.1, 200)], 200, frozen={1000: 25})
    last = night.process(steady(270, 370), 510)
    last.info.commands = [{"command": "deactivate_timeline", "time": MIDNIGHT + 510}]  # as a server that stops does
    return night.capture()
