"""Recording in this process, with the calls that a server makes, and comparing what comes back."""

import threading
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from click.testing import CliRunner

from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.cli.main import main
from gatord_py.model import LIVE, Layer, Machine, Model, StreamInfo
from gatord_py.model.tables import Table, Totals
from gatord_py.sources.armnn import ArmnnSource
from tests import synthetic

NAMES = [f"Conv2D:0:{index}" for index in range(10)]


class Recording:
    def __init__(self, writer, retention):
        self.writer, self.model = writer, Model(retention)
        self._source = ArmnnSource(self.model)

    def connect(self, **info):
        return Client(self, StreamInfo(**{"peer": "local", "run": self.writer.run} | info))

    def play(self, data, chunk=1 << 16, **info):
        client = self.connect(**info)
        client.send(data, chunk)
        client.close()

    def tick(self):
        self.writer.store.tick(self.model, last=True)
        self.settle()

    def settle(self):
        """Wait for the storing thread, so that what gives way does not depend on the machine's load."""
        for jobs in (self.writer.store.storing, self.writer.store.merging):
            jobs.put((done := threading.Event()).set)
            assert done.wait(60)


class Client:
    def __init__(self, recording, info):
        self._recording = recording
        self.file, self.reader = recording.writer.open_stream(info), recording._source.open(info)
        self.stream = self.reader.stream

    def send(self, data, chunk=1 << 16):
        for at in range(0, len(data), chunk):
            self.file.write(data[at : at + chunk])
            self.reader.feed(data[at : at + chunk])
            self.reader.publish()
            self.file.decoded(self.stream)
            self._recording.model.trim()
            self._recording.settle()

    def close(self):
        self.reader.close()
        self.file.close(self.stream)
        self._recording.settle()


@contextmanager
def recording(path, retention=LIVE, manifest=None, **options):
    manifest = manifest or Manifest()  # findings depend on the machine, which a bare stream does not name
    with CaptureWriter(path, manifest, if_exists="append", **options) as writer:
        yield (made := Recording(writer, retention))
        made.tick()


def record(path, *streams, chunk=1 << 16, **options):
    with recording(path, **options) as made:
        for data in streams:
            made.play(data, chunk)
            made.writer.run += 1
    return made.writer


def noisy_durations(count, seed=0):
    """Layers of 0.1 to 1 ms, each with a scatter of 5%."""
    scatter = np.random.default_rng(seed).normal(1, 0.05, (count, len(NAMES)))
    return (scatter * np.arange(1, len(NAMES) + 1) * 100_000).astype(np.int64)


def noisy_stream(count, seed=0, **options):
    return synthetic.run_of(NAMES, noisy_durations(count, seed).tolist(), **options)


def figures(capture, **options):
    """The JSON report, without what says where the streams came from."""
    for stream in capture.streams:
        stream.process.machine.cpu_model = None  # it decides the place of the advice on CpuRef
    result = capture.report(top=0, **options).to_dict()
    for stream in result["streams"]:
        del stream["file"], stream["peer"]
    for owner in (result, *result["streams"]):
        for network in owner["networks"]:
            del network["served_throughput"]
    return result


def folder_size(path):
    return sum(each.stat().st_size for each in Path(path).rglob("*") if each.is_file())


def delete_raw(path):
    for each in Path(path).glob("stream-*"):
        each.unlink()


def contents(value):
    """Every field of the model, as values that can be compared. It knows nothing of how they are stored."""
    if isinstance(value, Table):
        return {name: (value[name].dtype, value[name].tolist()) for name in value.names}
    if isinstance(value, Totals):
        return {slot: value[slot] for slot in value.used()}
    if isinstance(value, Machine):  # raw bytes do not describe it
        return value.key, contents(value.series)
    if is_dataclass(value):
        own = fields(Layer if isinstance(value, Layer) else value)  # the decoder's layers have more
        return {
            each.name: contents(getattr(value, each.name))
            for each in own
            if each.name not in ("info", "origin", "_numbers")
        }
    if isinstance(value, dict):
        return {key: contents(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(contents, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def command(*arguments, status=0):
    """Run a command in this process, without letting it tune the process for itself."""
    with mock.patch("gatord_py.cli.runtime.prepare"):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
