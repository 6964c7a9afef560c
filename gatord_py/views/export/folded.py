"""Folded stacks, for flame graph tools: a line for each stack, with its frames and then its number of samples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatord_py.analysis.report.figures.groups import groups_of
from gatord_py.analysis.report.machine.cpu_layers import stacks_by_place
from gatord_py.analysis.report.machine.cpu_samples import BETWEEN_LAYERS, between_inferences, joins_of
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
    for group in groups_of(streams, Query(warmup=0)):
        model, partitions = group.loads[0].network.source_model, group.loads[0].network.partitions
        root = f"{model.name} (network {group.number})" if model else f"network {group.number}"
        names = {layer.index: layer.name for layer in group.layers} | {BETWEEN_LAYERS: BETWEEN}
        for join in joins_of(group):
            for place, stack, count in stacks_by_place(join):
                if place not in partitions:  # those samples are their own networks'
                    yield [root, names.get(place, UNATTRIBUTED), *stack], count
            progress(len(join.layers))
    for stream in streams:
        if stream.networks and (profile := stream.process.cpu):
            for index, count in Counter(between_inferences(stream, profile).tolist()).items():
                yield ["(between inferences)", *profile.stacks[index]], count
