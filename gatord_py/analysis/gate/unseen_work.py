"""Work that has moved out of Arm NN's view, or into it.

The TFLite delegate leaves an operator that it refuses to TFLite. Without the library, if that is the model's first or
last, the only trace is a longer pause between inferences. The latency then misleads, and the whole cycle is judged.
"""

from dataclasses import replace
from typing import NamedTuple

from gatord_py.analysis.gate.comparison import ADDED, CANNOT_TELL, FASTER, REMOVED, SLOWER, Change, NetworkChange
from gatord_py.analysis.gate.intervals import typical
from gatord_py.analysis.gate.judging import Bar, judge
from gatord_py.analysis.gate.run_figures import RunFigures
from gatord_py.analysis.report.figures.groups import NetworkGroup
from gatord_py.analysis.report.frames.caveats import is_unseen_partition, subgraph_around
from gatord_py.naming.layer_names import read_name
from gatord_py.units import format_duration

# Pauses hold the application's own work too, so they must move further than a layer must.
_LEAST_CHANGE = 0.10


class UnseenWork(NamedTuple):
    verdict: str
    cycle: Change | None
    explanation: str


def unseen_work(base: RunFigures, new: RunFigures, bar: Bar, result: NetworkChange) -> UnseenWork | None:
    """The verdict that takes the place of the one in `result`, if work has moved."""
    hid, hides = _may_hide_work(base.group), _may_hide_work(new.group)
    left, came = (_operators_were(verdict, result) for verdict in (REMOVED, ADDED))
    if not (hid or hides or left) or (not (hid or hides) and (base.group.subgraph or new.group.subgraph)):
        return None
    # Where the library saw one side's operators, a longer pause with the same ones is the application's own.
    if not (left or came) and not (is_unseen_partition(base.group) and is_unseen_partition(new.group)):
        return None
    if not (base.pause and new.pause and base.cycle and new.cycle):
        reason = "Other operators run in Arm NN, and there are too few inferences to see where the old ones' time went"
        return UnseenWork(CANNOT_TELL, None, reason) if left and hides and not result.regressed else None

    bar = bar.raised(threshold=_LEAST_CHANGE)
    cycle = judge("cycle", base.cycle, new.cycle, bar, "start to next start")
    pause = judge("pause", base.pause, new.pause, replace(bar, effect_ns=bar.threshold * typical(base.median.runs)))
    old, now = (format_duration(time or 0) for time in (pause.base_ns, pause.new_ns))
    moved = f"The pause between inferences, spent outside Arm NN, went from {old} to {now}"
    if pause.verdict == FASTER and hid:
        if cycle.verdict == FASTER and (came or not result.regressed):
            return UnseenWork(FASTER, cycle, moved)
        if came and cycle.verdict != SLOWER and result.inference.fails:
            return UnseenWork(CANNOT_TELL, cycle, f"The latency rose, but work may have moved into Arm NN. {moved}")
    if left:
        moved += ": some of the model's operators no longer run in Arm NN"
    elif hides:
        moved += ": either the delegate now leaves an operator to TFLite, or the application does more"
    else:
        return None
    if pause.verdict == cycle.verdict == SLOWER:
        return UnseenWork(SLOWER, replace(cycle, fails=True), moved)
    in_doubt = cycle.verdict == CANNOT_TELL and (cycle.change or 0) >= 1 and pause.change_ns >= cycle.change_ns / 2
    # An application that keeps to a frame rate has the same cycle whatever its work costs.
    absorbed = left and hides and pause.verdict == SLOWER and cycle.verdict != FASTER
    return UnseenWork(CANNOT_TELL, cycle, moved) if (in_doubt or absorbed) and not result.regressed else None


def _may_hide_work(group: NetworkGroup) -> bool:
    """Whether it is Arm NN's part of a model alone, and nothing shows that the delegate took every operator."""
    load = group.loads[0]
    if group.subgraph or not any(name.from_delegate for name in group.names):
        return False
    if subgraph := subgraph_around(load):
        return bool(subgraph.refusals)
    return load.network.source_model is None or bool(load.network.source_model.left_to_tflite)


def _operators_were(verdict: str, result: NetworkChange) -> bool:
    """Whether any operator was added, or removed. The delegate drops reshapes at will, and that moves no work."""
    names = [
        read_name(layer.name, layer.backend or layer.base_backend)
        for layer in result.layers
        if layer.verdict == verdict
    ]
    return not result.same_model or any(
        name.computes and name.main.index is not None and name.op != "Reshape" for name in names
    )
