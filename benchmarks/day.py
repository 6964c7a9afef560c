"""python -m benchmarks.day [--hours N] [--layers N]: how long a day's capture takes to list its incidents.

The capture is of a model at 30 frames a second, which freezes, is down and falls silent once each. Its figures are
drawn at random and given to the capture's own writer, in the pieces that a server would make: a sample of the process
each second, and a segment every ten.
"""

import argparse
import json
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import cost_of, show, workplace
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.declared import Metadata
from gatord_py.model import LIVE, Layer, Model, Network, StreamInfo, series
from gatord_py.model.network import USAGE_COLUMNS
from tests.support import GATORD

SECOND, FRAMES, STEP = 10**9, 30, 10
HOST_SERIES = [series.CPU_TIME, series.WAITING, series.CPU_TIME.of(1), series.WAITING.of(1), series.RESIDENT]


class Day:
    def __init__(self, writer, layers, seconds):
        self._writer, self._model, self._random = writer, Model(LIVE), np.random.default_rng(0)
        self._means = self._random.uniform(20_000, 400_000, layers) * min(115 / layers, 1)
        self.began = int(time.time()) - seconds

    def run(self, pid, first, last, frozen_at=None, silent_from=None):
        """Times are seconds into the day."""
        info = StreamInfo(f"local:{pid}", pid=pid, started=self.began + first, commands=[])
        file, stream = self._writer.open_stream(info), self._model.open_stream(info)
        stream.metadata = Metadata(pid, software="Armnn 33.0", process_name="camera")
        stream.networks = [Network(1, [Layer(at, f"Conv2D:0:{at}", "CpuAcc") for at in range(len(self._means))])]
        for second in range(first, silent_from or last, STEP):
            stream.clock.add(second * SECOND, (self.began + second) * SECOND)
            for each in range(second, second + STEP):
                for key in HOST_SERIES:
                    stream.process.series.add(key, [(self.began + each) * SECOND], [each * 700_000 + each % 977])
                self._writer.store.tick(self._model)
            self._infer(stream.networks[0], second, is_frozen=second == frozen_at)
            stream.bytes += 1
            file.decoded(stream)
            self._writer.store.tick(self._model, last=True)
            self._model.trim()
            for jobs in (self._writer.store.storing, self._writer.store.merging):
                jobs.put((done := threading.Event()).set)
                done.wait()
        info.ended, stream.closed = self.began + last, True
        file.close(stream)

    def _infer(self, network, second, is_frozen):
        count, layers = 1 if is_frozen else FRAMES * STEP, len(self._means)
        durations = (self._means * self._random.normal(1, 0.03, (count, layers))).astype(np.int64)
        durations[:, 0] += is_frozen * (STEP - 1) * SECOND
        starts = second * SECOND + np.arange(count) * SECOND // FRAMES + self._random.integers(0, 100_000, count)
        ends = np.cumsum(durations + self._random.integers(900, 1100, durations.shape), axis=1)
        ones = np.ones(count, np.int64)
        usage = {name: self._random.integers(0, 4, count) for name in USAGE_COLUMNS} | {"cpu": ends[:, -1] - 5000}
        network.add_inferences(
            {"start": starts, "duration": ends[:, -1], "thread": ones, "executions": layers * ones, **usage},
            {
                "layer": np.tile(np.arange(layers), count),
                "start": (starts[:, None] + ends - durations).ravel(),
                "duration": durations.ravel(),
                "thread": ones.repeat(layers),
            },
        )


def record(path, hours, layers):
    """Returns what happened, and at which Unix second."""
    quarter = round(hours * 3600 / 4 / STEP) * STEP
    with CaptureWriter(path, Manifest(options={"addresses": []})) as writer:
        day = Day(writer, layers, 4 * quarter)
        day.run(101, 0, 2 * quarter, frozen_at=quarter)
        day.run(102, 2 * quarter + 70, 4 * quarter, silent_from=4 * quarter - 120)
    return [
        ("frozen", day.began + quarter),
        ("down", day.began + 2 * quarter),
        ("silent", day.began + 4 * quarter - 120),
    ]


def day(hours=24, layers=115):
    made = record("day", hours, layers)
    cost = cost_of(GATORD, "report", "day", "--incidents", "-o", "incidents.json", "--force")
    listed = json.loads(Path("incidents.json").read_text())["incidents"]
    found = [(each["kind"], round(each["start_unix_ns"] / SECOND)) for each in listed]
    measured = f"{cost.wall:.2f} s ({cost.cpu:.2f} s of CPU), {cost.megabytes:.0f} MB"
    show(f"`report --incidents` of {hours:g} hours of {layers} layers", measured, "under 2 s", cost.wall < 2)
    show("its incidents", ", ".join(kind for kind, _ in found), "those that were made", found == made)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--layers", type=int, default=115)
    options = parser.parse_args()
    with workplace():
        day(options.hours, options.layers)
