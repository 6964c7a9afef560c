"""A capture, opened from Python."""

import os
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from gatord_py.analysis.report.build import Report, build_report
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.format.raw_stream import RawStream
from gatord_py.capture.reading import reader
from gatord_py.capture.reading.opening import Found, FoundStream
from gatord_py.capture.reading.selecting import select
from gatord_py.capture.reading.window import Window
from gatord_py.frozen import frozen
from gatord_py.model import Model, Network, Stream
from gatord_py.model.window.cut import cut
from gatord_py.model.window.extent import extent_of
from gatord_py.units import parse_duration, parse_share

# The gate and the flat tables are imported where they are used, so that a report starts sooner.
if TYPE_CHECKING:
    from gatord_py.analysis.gate.budget_file import Budgets
    from gatord_py.analysis.gate.budgets import Check
    from gatord_py.analysis.gate.comparison import Comparison

Time = str | date | None  # a `datetime` is a `date` too
App = str | int | None
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


@frozen
class Capture:
    model: Model
    manifest: Manifest
    bytes_of: Callable[[Stream], RawStream] = RawStream.none

    @classmethod
    def read(cls, manifest: Manifest, raw: list[RawStream]) -> "Capture":
        """Decode these streams."""
        found = Found(manifest, [FoundStream(each.info, given=each) for each in raw])
        return cls(*reader.read_found(found, Window()))

    @property
    def raw(self) -> list[RawStream]:
        """The bytes of each of `streams`, as far as they were kept."""
        return [self.bytes_of(stream) for stream in self.streams]

    @property
    def streams(self) -> Sequence[Stream]:
        return self.model.streams

    @property
    def networks(self) -> Sequence[Network]:
        return self.model.networks

    def join(self, *, model: Paths = (), kernels: Paths = ()) -> "Capture":
        """Add the facts of .tflite files and the built-in profiler's output to this capture, and return it."""
        if model or kernels:
            from gatord_py.capture.exchange.model_files import join_named

            join_named(self.model, _paths(model), _paths(kernels))
        return self

    def select(self, since: Time = None, until: Time = None, app: App = None) -> "Capture":
        """The part of this capture that `--since`, `--until` and `--app` would choose."""
        if not (window := Window.of(since, until, app)):
            return self
        selection, manifest = select(window, map(extent_of, self.streams), self.manifest)
        return Capture(cut(self.model, selection), manifest, self.bytes_of)

    def report(self, *, since: Time = None, until: Time = None, app: App = None, **options: Any) -> Report:
        """The figures of `gatord-py report`. It also takes warmup, by, sort, top, network, layer and deadline."""
        part = self.select(since, until, app)
        return build_report(part.streams, part.manifest, Query(**options))

    def compare(
        self,
        new: "Capture",
        *,
        threshold: str | None = None,
        min_effect: str | None = None,
        warmup: int = 1,
        **window: Any,
    ) -> "Comparison":
        """How `new` differs from this capture. `since`, `until` and `app` apply to both."""
        from gatord_py.analysis.gate import compare

        criteria = compare.Criteria(
            parse_share(threshold) if threshold else None, parse_duration(min_effect) if min_effect else None, warmup
        )
        return compare.compare(self.select(**window), new.select(**window), criteria)

    def check(
        self, limits: "str | os.PathLike[str] | dict[str, Any] | Budgets", *, warmup: int = 1, **window: Any
    ) -> "Check":
        """Check against a budget file, or a dict of the same form."""
        from gatord_py.analysis.gate import budgets
        from gatord_py.analysis.gate.budget_file import Budgets, parse_budgets, read_budgets

        if not isinstance(limits, Budgets):
            limits = parse_budgets(limits) if isinstance(limits, dict) else read_budgets(limits)
        part = self.select(**window)
        report = build_report(part.streams, part.manifest, Query(warmup=warmup), per_stream=False)
        return budgets.check(part.streams, report, limits, part.manifest.window, warmup)

    def executions(self, **window: Any) -> dict[str, NDArray[Any]]:
        """A row for each execution of a complete inference, as columns that pandas and Polars take."""
        from gatord_py.analysis.report.tables import flat_tables

        streams = self.select(**window).streams
        return flat_tables.joined(flat_tables.execution_slices(streams), flat_tables.execution_columns(streams))

    def samples(self, **window: Any) -> dict[str, NDArray[Any]]:
        """A row for each counter sample."""
        from gatord_py.analysis.report.tables import flat_tables

        streams = self.select(**window).streams
        return flat_tables.joined(flat_tables.sample_slices(streams), flat_tables.sample_columns(streams))

    def host_samples(self, **window: Any) -> dict[str, NDArray[Any]]:
        """A row for each sample of a process or of the machine."""
        from gatord_py.analysis.report.tables import flat_tables

        return flat_tables.joined(flat_tables.host_slices(self.select(**window).streams), flat_tables.HOST_COLUMNS)

    def kernels(self, **window: Any) -> dict[str, NDArray[Any]]:
        """A row for each run of a kernel."""
        from gatord_py.analysis.report.tables import flat_tables

        return flat_tables.joined(flat_tables.kernel_slices(self.select(**window).streams), flat_tables.KERNEL_COLUMNS)


def open(path: str | os.PathLike[str], *, since: Time = None, until: Time = None, app: App = None) -> Capture:
    """Read anything that `gatord-py report` takes. Of a long capture, only the window that is asked for is read."""
    return Capture(*reader.read(path, Window.of(since, until, app)))
