"""Where a Python pipeline's frame goes: how much of it is Arm NN's inference, and which stages take the rest."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gatord_py.analysis.report.figures.groups import Load, NetworkGroup
from gatord_py.analysis.report.figures.processes import system_process
from gatord_py.analysis.report.figures.stretches import Floats, Stretches, innermost, rows_by_value
from gatord_py.analysis.report.machine.cpu_samples import all_inferences
from gatord_py.frozen import frozen
from gatord_py.model import Stream

BETWEEN_STAGES = "(between stages)"


@frozen
class Stage:
    """Times are means over the frames."""

    name: str
    inference_ns: float  # in Arm NN
    own_ns: float  # in neither Arm NN nor a stage inside it


@frozen
class Pipeline:
    network: int  # the number of the network that the Python device declared
    frames: int
    frame_ns: float
    inference_ns: float
    stages: list[Stage]  # those with the most time of their own first


def pipelines_of(streams: Sequence[Stream], groups: Sequence[NetworkGroup]) -> list[Pipeline]:
    armnn = defaultdict(list)
    for stream in streams:
        if stream.networks and not stream.staged:
            armnn[system_process(stream)].append(stream)
    found = [_pipeline(group, armnn) for group in groups if armnn and len(group) and group.loads[0].stream.staged]
    return [pipeline for pipeline in found if pipeline.inference_ns]


def _pipeline(group: NetworkGroup, armnn: dict[object, list[Stream]]) -> Pipeline:
    inside = np.zeros(len(group.layers) + 1)
    for load in filter(len, group.loads):
        for stream in armnn.get(system_process(load.stream), ()):
            inside += _inference_by_stage(load, stream)
    names = [*(layer.name for layer in group.layers), BETWEEN_STAGES]
    totals = [*(stats.total_ns for stats in group.layer_stats), int(group.inferences("between").sum())]
    frames = len(group)
    stages = [
        Stage(name, armnn_ns / frames, max(total - armnn_ns, 0) / frames)
        for name, armnn_ns, total in zip(names, inside.tolist(), totals, strict=True)
    ]
    stages.sort(key=lambda stage: -stage.own_ns)
    return Pipeline(group.number, frames, float(group.inferences("duration").mean()), inside.sum() / frames, stages)


def _inference_by_stage(load: Load, armnn: Stream) -> Floats:
    """The time of Arm NN's inferences in each stage of their own thread, and last between stages."""
    starts, durations, threads = all_inferences(armnn)
    middles = load.stream.clock.from_unix(armnn.clock.to_unix(starts + durations // 2))
    between = len(load.network.layers)
    places = np.full(len(starts), -1)
    for thread, rows in rows_by_value(load.inferences("thread")):
        frames = Stretches(load.inferences("start")[rows], load.inferences("duration")[rows])
        places[(threads == thread) & (frames.holding(middles) >= 0)] = between
    layers, stage_starts, stage_durations = load.executions("layer"), load.executions("start"), load.full_durations()
    for thread, rows in rows_by_value(load.executions("thread")):
        own = np.flatnonzero(threads == thread)
        found = innermost(layers[rows], stage_starts[rows], stage_durations[rows], middles[own])
        places[own[found >= 0]] = layers[rows[found[found >= 0]]]
    return np.bincount(places[places >= 0], durations[places >= 0], between + 1).astype(np.float64)
