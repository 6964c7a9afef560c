"""One network's profile, as columns of nanoseconds with a value for each inference."""

import re
from dataclasses import replace

import numpy as np

from gatord_py import limits
from gatord_py.errors import CaptureError
from gatord_py.frozen import frozen
from gatord_py.model.facts import LayerFacts
from gatord_py.model.tables import Ints
from gatord_py.sources.builtin.details import facts_by_guid
from gatord_py.sources.builtin.tree import Node, Text, trees
from gatord_py.text import plural

_WALL, _START = "Wall clock time", "Wall clock time (Start)"
_NS_IN = {"ns": 1, "us": 10**3, "ms": 10**6}
_NOT_WORKLOADS = ("Working Memory Allocation", "PrepareInputs", "PrepareOutputs")
_BACKENDS = {"Neon": "CpuAcc", "Cl": "GpuAcc", "Ref": "CpuRef", "TosaRef": "TosaRef", "EthosN": "EthosNAcc"}
# Only an accelerator runs a part of the network that was compiled beforehand. Its name need not say which.
_PRECOMPILED, _ACCELERATOR = "PreCompiled", "accelerator"
_WORKLOAD = re.compile(rf"(?:(?P<layer>.*)_)?(?P<type>(?P<backend>{'|'.join(_BACKENDS)})[A-Z][A-Za-z0-9]*)", re.DOTALL)
_KERNEL_TIMER = re.compile(r"\w+Timer/\d*: ")
_SETUP_LINE = re.compile(rb"(Network parsing|Optimization|Network loading) time: (\d{1,12}(?:\.\d+)?) ms")
_SETUP_STEPS = {b"Network parsing": "parse", b"Optimization": "optimise", b"Network loading": "load"}
_SETUP_EVENTS = {"optimize_measurements": "optimise", "loaded_network_measurements": "load"}
_WRAP_NS = 1 << 32


@frozen
class Kernel:
    name: str
    on_gpu: bool
    duration: Ints  # 0 where it did not run


@frozen
class Workload:
    name: str  # its layer's, where the release prints that
    backend: str | None
    guid: str | None
    is_copy: bool
    offset: Ints  # from the start of the inference
    duration: Ints
    kernels: list[Kernel]
    facts: LayerFacts | None


@frozen
class Profile:
    start: Ints
    duration: Ints
    clocked: bool  # the starts were measured; otherwise everything is laid end to end
    workloads: list[Workload]
    whole: bool  # otherwise the text was cut short, and the last workloads are missing
    setup_ns: dict[str, int]


def read_profiles(text: Text) -> list[Profile]:
    """Those that hold an inference. One that is printed again as it grows counts once."""
    profiles: dict[object, Profile] = {}
    for root, log, _ in trees(text):
        if profile := _profile(root, text[log]):
            identity = int(profile.start[0]) if profile.clocked else len(profiles), int(profile.duration[0])
            earlier = profiles.get(identity)
            if earlier is None:
                profiles[identity] = profile
            elif profile.whole:
                profiles[identity] = replace(profile, setup_ns=earlier.setup_ns | profile.setup_ns)
    return list(profiles.values())


def _nanoseconds(node: Node) -> Ints:
    try:
        values = np.fromiter(map(float, node.raw.split(b",") if node.raw and node.raw.strip() else ()), float)
    except ValueError:
        raise CaptureError(f"the values of {node.label!r} are not all numbers") from None
    scale = _NS_IN[node.fields["unit"]]
    if not (np.abs(values) < 2.0**61 / scale).all():
        raise CaptureError(f"{node.label!r} has a value that is no time")
    nanoseconds: Ints = np.rint(values * scale).astype(np.int64)
    return nanoseconds


def _elapsed(differences: Ints) -> Ints:
    """On 32-bit boards old releases' clocks wrap every 4.29 s, and their readings can be negative."""
    return np.where(differences < 0, differences % _WRAP_NS, differences)


def _is_time(node: Node) -> bool:
    return node.raw is not None and node.fields.get("unit") in _NS_IN


def _measurements(event: Node) -> list[tuple[str, Ints]]:
    """An event's own times. Until 2019 an event held its wall clock time itself."""
    nodes = [child for child in event.children if _is_time(child)]
    labels, values = [node.label for node in nodes], [_nanoseconds(node) for node in nodes]
    if _is_time(event):
        return [(_WALL, _nanoseconds(event)), *zip(labels, values, strict=True)]
    # Old releases file later inferences' values by position. If the first inference ran extra kernels, each later
    # value is that many places too early, and that many measurements at the end have only their first value.
    extra = sum(len(each) == 1 for each in values)
    if 0 < extra < len(values) and all(len(each) == 1 for each in values[-extra:]):
        later = [np.zeros_like(values[0][1:])] * extra + [each[1:] for each in values[:-extra]]
        values = [np.append(each[:1], rest) for each, rest in zip(values, later, strict=True)]
    return list(zip(labels, values, strict=True))


def _durations(label: str, values: Ints | None, count: int) -> Ints:
    if values is None or len(values) != count:
        found = plural(0 if values is None else len(values), "time")
        raise CaptureError(f"{label!r} has {found} for {plural(count, 'inference')}")
    if (values >= limits.SPAN_NS).any():
        raise CaptureError(f"{label!r} took over {limits.SPAN_NS / 3.6e12:.1f} hours, which is the limit")
    return _elapsed(values)


def _own_times(event: Node) -> dict[str, Ints]:
    """Of an event that has no kernels. Until 2019 its children, which are events, looked like measurements."""
    return {_WALL: _nanoseconds(event)} if _is_time(event) else dict(_measurements(event))


def _profile(root: Node, log: bytes) -> Profile | None:
    inferences = root.child("inference_measurements")
    times = _own_times(inferences) if inferences else {}
    if inferences is None or not (count := len(times.get(_WALL, ()))):
        return None
    duration = _durations(inferences.label, times[_WALL], count)
    start = times[_START] if len(times.get(_START, ())) == count else None

    execute = inferences.child("Execute", "layer_measurements") or inferences
    events = [
        node
        for node in execute.children
        if node.whole and node.label not in _NOT_WORKLOADS and not node.label.startswith(_WALL)
    ]
    if len(events) > limits.LAYERS:
        raise CaptureError(f"a network has more than {limits.LAYERS:,} workloads, which is the limit")
    facts = facts_by_guid(root)
    workloads = [_workload(event, position, start, count, facts) for position, event in enumerate(events)]

    if start is not None and all((each.offset < duration).all() for each in workloads):
        first = max(int(start[0]), 0)
        start, clocked = first + np.append(0, np.cumsum(_elapsed(np.diff(start)))), True
    else:
        start, clocked = np.cumsum(duration) - duration, False
        offset = np.zeros(count, np.int64)
        for position, each in enumerate(workloads):
            workloads[position], offset = replace(each, offset=offset), offset + each.duration
    return Profile(start, duration, clocked, workloads, execute.whole, _setup(root, log))


def _workload(event: Node, position: int, starts: Ints | None, count: int, facts: dict[str, LayerFacts]) -> Workload:
    measurements = _measurements(event)
    times = dict(measurements)
    duration = _durations(event.label, times.get(_WALL), count)
    measured = starts is not None and len(times.get(_START, ())) == count
    offset = _elapsed(times[_START] - starts) if measured and starts is not None else np.full(count, limits.SPAN_NS)
    kernels = [
        Kernel(
            _KERNEL_TIMER.sub("", label, 1).partition(" GWS[")[0],
            label.startswith("OpenCl"),
            _durations(label, values, count),
        )
        for label, values in [*measurements, *_nested_measurements(event)]
        if _KERNEL_TIMER.match(label) and len(values) == count
    ]
    label, guid = event.label.removesuffix("_Execute"), event.fields.get("GUID")
    known = _WORKLOAD.fullmatch(label)
    return Workload(
        name=(known and known["layer"]) or f"{known['type'] if known else label}#{position}",
        backend=_BACKENDS[known["backend"]] if known else _ACCELERATOR if _PRECOMPILED in label else None,
        guid=guid,
        is_copy=label.endswith("MemGeneric"),
        offset=offset,
        duration=duration,
        kernels=kernels,
        facts=facts.get(guid or ""),
    )


def _nested_measurements(event: Node) -> list[tuple[str, Ints]]:
    inner_events = [child for child in event.children if child.raw is None]
    return [each for inner in inner_events for each in (*_measurements(inner), *_nested_measurements(inner))]


def setup_lines(log: bytes) -> bytes:
    """The lines of a log that give the time to parse, optimise or load."""
    return b"".join(line[0] + b"\n" for line in _SETUP_LINE.finditer(log))


def _setup(root: Node, log: bytes) -> dict[str, int]:
    found = {_SETUP_STEPS[step]: round(float(ms) * 1e6) for step, ms in _SETUP_LINE.findall(log)}
    for label, step in _SETUP_EVENTS.items():
        event = root.child(label)
        if event and len(times := _own_times(event).get(_WALL, np.empty(0, np.int64))):
            found[step] = int(_elapsed(times)[0])
    return {step: found[step] for step in _SETUP_STEPS.values() if step in found}
