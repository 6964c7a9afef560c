"""The incidents of a capture, and how long its server was waiting for inferences."""

import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.incidents.activity import SECOND
from gatord_py.analysis.report.incidents.incident import Incident
from gatord_py.analysis.report.incidents.lives import Follower, are_one_process
from gatord_py.analysis.report.incidents.rules import Watch, incidents_of
from gatord_py.beat import UNSTORED_SECONDS
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Stream
from gatord_py.model.window.extent import extent_of
from gatord_py.model.window.ranges import OPEN, Range, spanning

# While a capture is being recorded, its raw bytes and its segments can be this far behind.
_UNRECORDED_NS, _UNSTORED_NS = 4 * SECOND, round(UNSTORED_SECONDS * SECOND)


def incidents_in(streams: Sequence[Stream], manifest: Manifest) -> list[Incident]:
    by_pid: dict[int | None, list[Follower]] = defaultdict(list)
    for stream in streams:
        if stream.annotations is None:
            followers = by_pid[stream.pid]
            if followers and any(are_one_process(each, stream) for each in followers[-1].streams):
                followers[-1].streams.append(stream)
            else:
                followers.append(Follower(stream))
    lives = []
    for follower in (each for followers in by_pid.values() for each in followers):
        follower.update()
        lives.append(follower.life())
    served_until = {run: end for run, (_, end) in served_times(manifest).items()}
    lag = _UNRECORDED_NS if all(stream.closed for stream in streams) else _UNSTORED_NS
    return incidents_of(lives, Watch(served_until, time.time_ns() - lag if manifest.recording else None))


def served_times(manifest: Manifest) -> dict[int, Range]:
    """By run, the part of the window in which a server was recording all that came. `run` makes no such capture."""
    if manifest.command is not None or "addresses" not in manifest.options or manifest.short:
        return {}
    seconds: dict[int, list[float | None]] = defaultdict(list)
    for info in manifest.streams:
        seconds[info.run] += [info.started, info.ended, manifest.stopped.get(str(info.run))]
    seconds[1].append(None if manifest.rotates else manifest.created)
    if manifest.recording:
        seconds[max(seconds)].append(time.time() - _UNRECORDED_NS / SECOND)
    since, until = manifest.bounds or (0, OPEN)
    whole = {run: spanning([(round(each * 1e9),) * 2 for each in own if each]) for run, own in seconds.items()}
    inside = {run: (max(span[0], since), min(span[1], until)) for run, span in whole.items() if span}
    return {run: (first, last) for run, (first, last) in inside.items() if first < last}


def served_rate(group: NetworkGroup, served: Sequence[Range], since: int) -> float | None:
    """Inferences a second over all the `served` time from `since`, or else from the group's first inference."""
    loads = [load for load in group.loads if len(load)]
    if not (served and loads):
        return None
    if not since or loads[0].stream.info.rotated or loads[0].network.inferences.dropped:
        since = min(extent_of(load.stream).to_unix(int(load.inferences("start")[0])) for load in loads)
    length = int(np.sum([max(last - max(first, since), 0) for first, last in served]))
    return len(group) * 1e9 / length if length else None
