"""Whether a slow layer is inefficient, or only big. Efficiency is multiply-accumulates over time on a core."""

from collections import defaultdict
from collections.abc import Iterator

from gatord_py.analysis.report.finding import Finding, Subject, about_layers, listed, percent
from gatord_py.analysis.report.machine.waits import waits
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.frozen import frozen
from gatord_py.model.facts import LayerFacts, shape_text
from gatord_py.naming.layer_names import XNNPACK
from gatord_py.text import plural, shortened
from gatord_py.units import format_duration

_FAR_LESS = 3  # times slower than its like, for the same work
_AS_EFFICIENT = 4 / 3  # rates within this factor of each other count as alike
_WORTH_SAYING = 0.03  # of the latency
_BIG = 0.1  # of the time, for the slowest layer
_MOST_SAID = 3
_LEAST_XNNPACK_NS = 5000  # it times in whole microseconds, so a rate from less says little
_LEAST_INFERENCES = 5  # fewer can all have been unlucky
_TOO_BUSY = 0.25  # of the latency


@frozen
class _Work:
    row: Row
    facts: LayerFacts
    macs: int
    typical_ns: float
    fastest_ns: float

    @property
    def rate(self) -> float:
        """In billions of multiply-accumulates a second."""
        return self.macs / self.typical_ns

    @property
    def kind(self) -> tuple[str | None, ...]:
        """Layers of one kind can be expected to be equally efficient."""
        return self.row.op, self.row.backend, self.facts.dtype

    @property
    def name(self) -> str:
        source = shortened(self.facts.short_name, 48)
        return shortened(self.row.label, 48) + (f" ({source} in the model)" if source else "")

    def lost_ns(self, like: "_Work") -> float:
        return self.typical_ns - self.macs / like.rate


def find(subject: Subject) -> Iterator[Finding]:
    works = [
        _Work(row, row.facts, row.facts.macs, row.working_ns, min(row.min_ns, row.working_ns))
        for row in subject.layers
        if row.facts and row.facts.macs and row.working_ns and row.min_ns
        if row.backend != XNNPACK or row.min_ns >= _LEAST_XNNPACK_NS
    ]
    if not works or subject.latency.count < _LEAST_INFERENCES:
        return
    alike = defaultdict(list)
    for work in works:
        alike[work.kind].append(work)
    latency = subject.latency.median_ns or 1
    hidden_wait = _hidden_wait_ns(subject)
    pairs = [(work, like) for members in alike.values() for like in [_middle(members)] for work in members]
    # A layer that waited for a core is slow in some inferences. An inefficient one is slow in its fastest too.
    poor = [
        (work, like)
        for work, like in pairs
        if like.rate >= _FAR_LESS * work.rate
        and like.macs / like.fastest_ns >= _FAR_LESS * work.macs / work.fastest_ns
        and work.lost_ns(like) >= max(_WORTH_SAYING * latency, 2 * hidden_wait)
    ]
    for work, like in sorted(poor, key=lambda pair: -pair[0].lost_ns(pair[1]))[:_MOST_SAID]:
        yield _inefficient(work, like, latency)

    slowest = max(subject.layers, key=lambda row: row.share)
    for work in works:
        if work.row is slowest and slowest.share >= _BIG and hidden_wait < _TOO_BUSY * latency:
            yield from _big(work, alike[work.kind], works)


def _hidden_wait_ns(subject: Subject) -> float:
    """The mean wait for a core that could not be taken out of the layers' times. It falls most on the longest."""
    waited = sum(float(waits(load).sum()) for load in subject.loads)
    return max(waited - sum(row.off_core_ns or 0 for row in subject.layers), 0) / len(subject.group)


def _middle(works: list[_Work]) -> _Work:
    """The one of median efficiency; of two, the better."""
    return sorted(works, key=lambda work: work.rate)[len(works) // 2]


def _inefficient(work: _Work, like: _Work, latency: float) -> Finding:
    lost = work.lost_ns(like)
    text = (
        f"{work.name} is inefficient: it does {work.rate:.3g} GMAC/s, where a typical {work.row.op} here, "
        f"{shortened(like.row.label, 48)}, does {like.rate:.3g}. At that rate it would take {format_duration(lost)} "
        f"less, which is {percent(min(lost / latency, 1))} of the latency."
    )
    if work.row.kernels:
        kernel = work.row.kernels[0]
        text += f" Its slowest kernel is {shortened(kernel.name, 60)} ({percent(kernel.total_ns / work.row.total_ns)})."
    own, other = _traits(work.facts), _traits(like.facts)
    if differing := [name for name in own if other.get(name, own[name]) != own[name]]:
        differences = listed([(name, f"{own[name]} against {other[name]}") for name in differing])
        text += f" The two differ in {differences}, so try a shape more like the efficient one's."
    return about_layers(
        "inefficient",
        text,
        [work.row],
        gmacs_per_second=work.rate,
        typical_gmacs_per_second=like.rate,
        at_stake_ns=round(lost),
    )


def _traits(facts: LayerFacts) -> dict[str, str]:
    shapes = {
        "kernel": facts.kernel,
        "stride": facts.stride,
        "input": facts.input_shapes[0] if facts.input_shapes else None,
    }
    return {name: shape_text(shape) for name, shape in shapes.items() if shape}


def _big(work: _Work, like: list[_Work], works: list[_Work]) -> Iterator[Finding]:
    """Which of several layers of one size is the slowest is chance, so they are named together."""
    others = [each for each in (like if len(like) > 1 else works) if each is not work]
    all_macs = sum(each.macs for each in works)
    if not others or _AS_EFFICIENT * work.macs / all_macs < work.row.share:
        return
    typical = _middle(others)
    if _AS_EFFICIENT * work.rate < typical.rate:
        return
    equals = [each for each in like if each.macs == work.macs and _AS_EFFICIENT * each.rate >= typical.rate]
    share, at_stake = percent(work.macs / all_macs), round(sum(each.typical_ns for each in equals))
    if len(equals) == 1:
        text = f"{work.name} is slow because it is big, with {share} of the multiply-accumulates."
    else:
        company = f"{plural(len(equals) - 1, 'other layer')} of the same size"
        text = (
            f"{work.name} and {company} are slow because they are big, each with {share} of the multiply-accumulates."
        )
    how = "more efficient than" if work.rate > _AS_EFFICIENT * typical.rate else "about as efficient as"
    text += (
        f" At {work.rate:.3g} GMAC/s, it is {how} the rest ({typical.rate:.3g}). To cut "
        f"{'its' if len(equals) == 1 else 'their'} {format_duration(at_stake)}, use fewer channels or a smaller input."
    )
    if work.row.backend in ("CpuAcc", "GpuAcc") and work.row.facts and work.row.facts.dtype == "float32":
        text += " Fast math or float16 (--fast-math, --float16) may help too, which `gatord-py tune` measures."
    yield about_layers("big", text, [each.row for each in equals], gmacs_per_second=work.rate, at_stake_ns=at_stake)
