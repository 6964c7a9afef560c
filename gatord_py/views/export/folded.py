"""Folded stacks, for flame graph tools: a line for each stack, with its frames and then its number of samples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.machine.cpu_layers import stacks_by_place
from gatord_py.analysis.report.machine.cpu_samples import BETWEEN_LAYERS, ELSEWHERE, joins_of, rows_between_inferences
from gatord_py.analysis.report.machine.series import thread_name
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.rows import BETWEEN, UNATTRIBUTED
from gatord_py.capture.format.raw_stream import Progress
from gatord_py.model import Stream
from gatord_py.text import printable


def write(path: Path, streams: Sequence[Stream], progress: Progress) -> None:
    lines = Counter[str]()
    for frames, count in _stacks(streams, progress):
        lines[";".join(printable(frame).replace(";", ",") for frame in frames)] += count
    path.write_text("".join(f"{stack} {count}\n" for stack, count in sorted(lines.items())), encoding="utf-8")


def _stacks(streams: Sequence[Stream], progress: Progress) -> Iterator[tuple[list[str], int]]:
    # By profile, the samples that are in no inference, nor between a thread's inferences.
    left = {id(profile): np.ones(len(profile.samples), bool) for each in streams if (profile := each.process.cpu)}
    for group in groups_of(streams, Query(warmup=0)):
        model, partitions = group.loads[0].network.source_model, group.loads[0].network.partitions
        root = f"{model.name} (network {group.number})" if model else f"network {group.number}"
        names = {layer.index: layer.name for layer in group.layers} | {BETWEEN_LAYERS: BETWEEN}
        for join in joins_of(group):
            for place, stack, count in stacks_by_place(join):
                if place not in partitions:  # those samples are their own networks'
                    yield [root, names.get(place, UNATTRIBUTED), *stack], count
            left[id(join.profile)] &= join.places(join.profile.samples) == ELSEWHERE
            progress(len(join.layers))
    for stream in streams:
        if stream.networks and (profile := stream.process.cpu):
            left[id(profile)][rows := rows_between_inferences(stream, profile)] = False
            for index, count in Counter(profile.samples["stack"][rows].tolist()).items():
                yield ["(between inferences)", *profile.stacks[index]], count
    for process in (stream.process for stream in streams):
        if (profile := process.cpu) and id(profile) in left:
            own = left.pop(id(profile))
            threads, stacks = (profile.samples[name][own].tolist() for name in ("thread", "stack"))
            for (thread, index), count in Counter(zip(threads, stacks, strict=True)).items():
                yield [f"{thread_name(process, thread)} (thread)", *profile.stacks[index]], count
