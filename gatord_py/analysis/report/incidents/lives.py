"""Gathering what incidents are judged from: each process's work, its freezes, and how it ended.

A `Follower` takes in what is new each time that it is asked, so a server and a saved capture are read alike.
Times here are Unix time, or a bare stream's own.
"""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gatord_py.analysis.report.explanations import running_layer
from gatord_py.analysis.report.figures.freezes import SHORTEST_FREEZE_NS, freeze_limit, frozen_rows
from gatord_py.analysis.report.figures.stats import median
from gatord_py.analysis.report.incidents.activity import Activity
from gatord_py.frozen import frozen
from gatord_py.model import Network, Stream
from gatord_py.model.clock import Clock
from gatord_py.model.ending import Unfinished
from gatord_py.model.window.extent import Extent, extent_of
from gatord_py.model.window.ranges import OPEN
from gatord_py.naming.layer_names import LayerName

_SHOWN_BEFORE = 10  # inferences, in the window that shows a freeze


class Freeze(NamedTuple):
    start: int
    duration_ns: int
    usual_ns: float
    since: int  # a window must begin by this time to hold enough others


class Stuck(NamedTuple):
    """An inference that has not ended."""

    start: int
    latest: int  # when it was last seen to move
    layer: LayerName | None
    since: int
    usual_ns: float | None  # None if its network has finished no inference
    frozen_after_ns: int | None


@frozen
class Life:
    """One process, for as long as it was connected. It holds none of the model's large tables."""

    program: tuple[str, str, str]  # its machine, where it connected from, and its name
    process_name: str  # as the client gave it: a script's is that of its interpreter
    pid: int | None
    run: int
    clock: Clock
    origin: int  # when its first inference began
    started: int | None
    ended: int | None  # None while it is connected, or if the recording broke off
    window_end: int
    activity: Activity
    freezes: list[Freeze]
    stuck: list[Stuck]
    left: bool  # it was the client that ended the connection
    process_ended: bool  # known for certain
    returncode: int | None  # as `StreamInfo` has it
    exit_status: int | None  # as `Stream` has it
    switched_off: list[int]  # when the server switched its timeline off
    lost_inferences: int
    has_holes: bool  # some of it is missing, and nothing says when

    @property
    def name(self) -> str:
        return self.program[2]


def are_one_process(known: Stream, new: Stream) -> bool:
    """Pids repeat, so the two must have been connected at the same time."""
    if known.process is new.process:
        return True
    same = [(each.process.machine.key, each.info.run, each.info.peer, each.pid) for each in (known, new)]
    return same[0] == same[1] and bool(new.info.started) and (known.info.ended or OPEN) >= (new.info.started or 0)


class Follower:
    """Of one process's streams."""

    def __init__(self, first: Stream) -> None:
        self.streams = [first]
        self.activity = Activity()
        self.freezes: list[Freeze] = []
        self._taken: WeakKeyDictionary[Network, int] = WeakKeyDictionary()

    @property
    def is_stuck(self) -> bool:
        return any(stream.unfinished for stream in self.streams)

    def is_behind(self) -> bool:
        """Whether the model's next trim could let go of inferences that this has not seen."""
        return any(
            2 * (network.inference_count - self._taken.get(network, 0)) > len(network.inferences)
            for stream in self.streams
            for network in (*stream.retired, *stream.networks)
        )

    def update(self) -> bool:
        """Whether there were new inferences."""
        news = [spells for stream in self.streams for spells in self._take(stream)]
        if news:
            self.activity = self.activity.plus(Activity(*map(np.concatenate, zip(*news, strict=True))))
        return bool(news)

    def _take(self, stream: Stream) -> Iterator[Activity]:
        clock = None
        for network in (*stream.retired, *stream.networks):
            first = max(self._taken.get(network, 0) - network.inferences.dropped, 0)
            if first == len(network.inferences):
                continue
            self._taken[network], clock = network.inference_count, clock or _clock_of(stream)
            starts, durations = (network.inferences[name][first:] for name in ("start", "duration"))
            spells = Activity(starts, starts + durations, np.ones(len(starts), np.int64)).joined()
            yield Activity(clock.to_unix(spells.starts), clock.to_unix(spells.ends), spells.counts)
            if durations.max() >= SHORTEST_FREEZE_NS:
                self.freezes += _freezes(network, first, clock)

    def life(self) -> Life:
        streams = self.streams
        # A ring knows more than a socket does. A process's later ring replaces its earlier one.
        main = max(reversed(streams), key=lambda each: bool(each.metadata and each.metadata.from_ring))
        info, clock, from_ring = main.info, _clock_of(main), bool(main.metadata and main.metadata.from_ring)
        process_name = main.metadata.process_name if main.metadata else ""
        place = "local" if info.peer.startswith("local") else info.peer.rpartition(":")[0] or info.peer
        ends = [each.info.ended for each in streams]
        switched_off = [
            _ns(command.get("time")) or 0
            for stream in streams
            for command in stream.info.commands or ()
            if command["command"] == "deactivate_timeline"
        ]
        origins = [_at(clock, main.origin)] if main.origin is not None else self.activity.starts[:1].tolist()
        return Life(
            program=(main.process.machine.key, place, main.process.host.name or process_name),
            process_name=process_name,
            pid=main.pid,
            run=info.run,
            clock=clock,
            origin=origins[0] if origins else 0,
            started=_ns(streams[0].info.started),
            ended=_ns(max(filter(None, ends))) if all(ends) else None,
            window_end=main.process.host.window[1] if main.process.host.window else OPEN,
            activity=self.activity,
            freezes=list(self.freezes),
            stuck=[_stuck(stream, each) for stream in streams for each in stream.unfinished],
            left=main.process_ended if from_ring else all(ends) and not switched_off,
            process_ended=main.process_ended,
            returncode=info.returncode,
            exit_status=main.exit_status,
            switched_off=switched_off,
            lost_inferences=sum(each.loss.missing_inferences + each.loss.incomplete_inferences for each in streams),
            has_holes=any(each.error or "short_recording" in each.loss.kinds for each in streams),
        )


def _clock_of(stream: Stream) -> Clock:
    if stream.clock.known:
        return stream.clock
    firsts = [(each.start, each.latest) for each in stream.unfinished]
    return (Extent(stream, firsts[0]) if firsts and not stream.inference_count else extent_of(stream)).clock


def _ns(seconds: object) -> int | None:
    return round(seconds * 1e9) if isinstance(seconds, int | float) and abs(seconds) < 1 << 32 else None


def _at(clock: Clock, own: int) -> int:
    return int(clock.to_unix(np.array([own]))[0])


def _freezes(network: Network, first: int, clock: Clock) -> list[Freeze]:
    starts, durations = network.inferences["start"], network.inferences["duration"]
    rows = [row for row in frozen_rows(network).tolist() if row >= first]
    usual = median(durations) if rows else 0
    return [
        Freeze(_at(clock, starts[row]), int(durations[row]), usual, _at(clock, starts[max(row - _SHOWN_BEFORE, 0)]))
        for row in rows
    ]


def _stuck(stream: Stream, inference: Unfinished) -> Stuck:
    clock = _clock_of(stream)
    start, latest = _at(clock, inference.start), _at(clock, inference.latest)
    network = next((each for each in stream.networks if each.number == inference.network), Network(0))
    layer = running_layer(stream, inference)
    if not len(network.inferences):
        return Stuck(start, latest, layer, start, None, None)
    since = _at(clock, network.inferences["start"][-_SHOWN_BEFORE:][0])
    return Stuck(start, latest, layer, since, median(network.inferences["duration"]), freeze_limit(network))
