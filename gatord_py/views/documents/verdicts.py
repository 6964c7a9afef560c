"""Comparisons and budget checks as documents."""

from collections import defaultdict
from collections.abc import Iterator

from gatord_py.analysis.gate.budgets import Check
from gatord_py.analysis.gate.comparison import (
    ADDED,
    CANNOT_TELL,
    FASTER,
    NO_SLOWER,
    REMOVED,
    SAME,
    SLOWER,
    Change,
    Comparison,
    NetworkChange,
)
from gatord_py.analysis.report.finding import with_and
from gatord_py.text import plural, shortened
from gatord_py.units import format_duration, format_size
from gatord_py.views.document import Document, Paragraph, Table, Tone
from gatord_py.views.documents.agreement import agreement_words

_TONES: dict[str, Tone] = {SLOWER: "bad", FASTER: "good", CANNOT_TELL: "warning"}
_SHOWN_LAYERS = 10
_MOST_LAYERS = 25
_MOST_NETWORKS = 20
_NAMED = 3  # in one sentence
_TENFOLD = 9  # from this increase on, a factor reads better than a percentage
_LARGEST = 999  # increase that is given as a number
_SHOWN_PASSES = 25


def headline(comparison: Comparison) -> str:
    if comparison.verdict == CANNOT_TELL:
        return _cannot_tell(comparison.reasons)
    if comparison.verdict not in [each.verdict for each in comparison.networks] and (said := _of_spans(comparison)):
        return said
    network = worst_first(comparison)[0]
    whose = f" of {network.title}" if comparison.networks[1:] else ""
    median = network.inference
    latency = f"median latency{whose} {_movement(median)}"
    if comparison.verdict == SAME:
        if median.verdict == NO_SLOWER:
            return f"No slower: {latency}. Noise could explain the gain."
        return f"Same: {latency}, which is within {100 * comparison.threshold:g}%."
    if network.cycle:
        latency = f"the time from one inference{whose} to the next {_movement(network.cycle)}"
    elif comparison.verdict == SLOWER and not median.fails:
        failed = next((change for change in network.latencies if change.fails), None)
        latency = f"{failed.label}{whose} {_movement(failed)}" if failed else latency
    sentences = [f"{comparison.verdict.capitalize()}: {latency}"]
    if network.explanation:
        sentences.append(network.explanation)
    elif slower := [layer for layer in network.layers if layer.fails]:
        if not any(change.fails for change in network.latencies):
            sentences = [f"Slower in {plural(len(slower), 'layer')}, while {latency}"]
        named = [f"{shortened(layer.label, 48)} ({_percent(layer.change or 0)})" for layer in slower]
        sentences.append(f"Slower layers: {_listed(named)}")
    if others := sum(each.regressed for each in comparison.networks if each is not network):
        sentences.append(f"{plural(others, 'other network')} became slower too")
    return ". ".join(sentences) + "."


def _of_spans(comparison: Comparison) -> str | None:
    """The headline, where it is the annotations that give the verdict."""
    verdict, spans = comparison.verdict, [span for span in comparison.spans if span.notable]
    if verdict == SAME:
        within = f"{100 * comparison.threshold:g}%"
        return None if comparison.networks else f"Same: the main spans' medians are within {within}, or no slower."
    first, *others = (span for span in spans if span.fails or span.verdict == verdict == FASTER)
    named = [f"{shortened(span.label, 48)} ({_percent(span.change or 0)})" for span in others]
    also = f" Also {verdict}: {_listed(named)}." if others else ""
    return f"{verdict.capitalize()}: the median of the span {shortened(first.label, 48)} {_movement(first)}.{also}"


def _cannot_tell(reasons: list[str]) -> str:
    more = f" There are {len(reasons) - _NAMED:,} more reasons in the JSON." if reasons[_NAMED:] else ""
    return f"Cannot tell. {'. '.join(reasons[:_NAMED])}.{more}"


def worst_first(comparison: Comparison) -> list[NetworkChange]:
    rank = {SLOWER: 0, CANNOT_TELL: 1, FASTER: 2, NO_SLOWER: 3, SAME: 4}
    return sorted(comparison.networks, key=lambda each: (rank[each.verdict], -abs(each.inference.change_ns)))


def _movement(change: Change) -> str:
    before, after = (format_duration(time or 0) for time in (change.base_ns, change.new_ns))
    return f"went from {before} to {after} ({_percent(change.change or 0)})"


def _listed(items: list[str]) -> str:
    if items[_NAMED + 1 :]:
        items = [*items[:_NAMED], f"{len(items) - _NAMED:,} more"]
    return with_and(items)


def _percent(fraction: float) -> str:
    """For a sentence."""
    if fraction >= _TENFOLD:
        return f"{fraction + 1:.0f}×" if fraction < _LARGEST else f">{_LARGEST}×"
    return _percent_cell(fraction)


def _percent_cell(fraction: float) -> str:
    """A column keeps to one unit."""
    if fraction >= _LARGEST:
        return f">{_LARGEST:+,.0%}"
    return f"{fraction:+.1%}" if abs(fraction) < 0.9995 else f"{fraction:+,.0%}"


def change_cells(change: Change) -> list[str]:
    before, after = ("" if time is None else format_duration(time, gap="") for time in (change.base_ns, change.new_ns))
    interval = " to ".join(_percent_cell(bound) for bound in (change.low, change.high) if bound is not None)
    relative = "" if change.change is None else _percent_cell(change.change)
    return [change.label, change.verdict, before, after, relative, interval]


def comparison_document(comparison: Comparison, every_layer: bool = False) -> Document:
    document: Document = [Paragraph(headline(comparison), _TONES.get(comparison.verdict, "good"))]
    document += _besides_latency(comparison)
    document += [Paragraph(text, "warning") for text in comparison.differences]
    document += [Paragraph(text, "note") for text in (comparison.window, *comparison.notes) if text]
    for network in worst_first(comparison)[:_MOST_NETWORKS]:
        document += _network(network, every_layer, comparison.threshold)
    if (hidden := len(comparison.networks) - _MOST_NETWORKS) > 0:
        document.append(Paragraph(f"`--format json` has {plural(hidden, 'more network')}.", "note"))
    return document + _spans(comparison.spans)


def _spans(spans: list[Change]) -> Document:
    if not spans:
        return []
    shown = sorted(spans, key=lambda span: not span.fails)[:_MOST_LAYERS]
    columns = 6 if any(span.low is not None for span in shown) else 5
    header = ["span", "verdict", "base", "new", "change", "95% interval"][:columns]
    excused = [span.verdict == SLOWER and not span.fails for span in shown]
    tones: list[Tone] = [
        "warning" if own else _TONES.get(span.verdict, "plain") for span, own in zip(shown, excused, strict=True)
    ]
    document: Document = [
        Paragraph("Annotations: their medians", "heading"),
        Table(header, [change_cells(span)[:columns] for span in shown], tones, text_columns=2),
    ]
    if any(excused):
        text = "A slower span fails nothing if it takes little of the time, or if something else gained as much."
        document.append(Paragraph(text, "note"))
    if more := len(spans) - len(shown):
        document.append(Paragraph(f"`--format json` has {plural(more, 'more span')}.", "note"))
    return document


def _besides_latency(comparison: Comparison) -> Document:
    def moved(what: str, before: str, after: str, change: float) -> Paragraph:
        text = f"{what} went from {before} to {after} ({_percent(change)})."
        return Paragraph(text, "warning" if change > 0 else "plain")

    document: Document = []
    if outputs := comparison.outputs:
        verdict = f"The outputs {'agree' if outputs.agree else 'do not agree'} on {plural(outputs.samples, 'input')}"
        document.append(Paragraph(f"{verdict}: {agreement_words(outputs)}.", "plain" if outputs.agree else "warning"))
    if memory := comparison.peak_memory:
        before, after = format_size(memory.base_bytes), format_size(memory.new_bytes)
        document.append(moved("Peak memory", before, after, memory.change))
    if start := comparison.first_result:
        before, after = format_duration(start.base_ns), format_duration(start.new_ns)
        document.append(moved("The time to the first result", before, after, start.change))
    return document


def _network(network: NetworkChange, every_layer: bool, threshold: float) -> Document:
    runs = f"{plural(network.base_runs, 'run')} before, {network.new_runs:,} after"
    document: Document = [Paragraph(f"{network.title.capitalize()}: {network.verdict} ({runs})", "heading")]
    document += [Paragraph(text, "point") for text in _what_changed(network)]
    notable = [
        layer
        for rank, layer in enumerate(network.layers)
        if rank < _SHOWN_LAYERS or layer.verdict in (SLOWER, ADDED, REMOVED)
    ]
    shown = network.layers if every_layer else notable[:_MOST_LAYERS]
    changes = [*network.latencies, *shown]
    header = ["", "verdict", "base", "new", "change", "95% interval"]
    rows = list(map(change_cells, changes))
    if network.inference.low is None:
        header, rows = header[:-1], [row[:-1] for row in rows]
    document.append(Table(header, rows, [_tone(each, network) for each in changes], text_columns=2))
    document += [Paragraph(text, "note") for text in _higher_limits(network, shown, threshold)]
    if hidden := len(network.layers) - len(shown):
        document.append(Paragraph(f"The table leaves out {plural(hidden, 'layer')} whose time changed less.", "note"))
    return document


def _higher_limits(network: NetworkChange, layers: list[Change], threshold: float) -> Iterator[str]:
    """Why a figure is the same, though it rose by more than the threshold."""

    def is_let_pass(change: Change) -> bool:
        return change.verdict in (SAME, NO_SLOWER) and threshold <= (change.change or 0) < (change.limit or 0)

    noisier = [each for each in (network.mean, network.tail, network.first) if each and is_let_pass(each)]
    if noisier:
        limits = with_and([f"{each.limit:+.0%} for the {each.label}" for each in noisier])
        yield f"Figures that are noisier than the median count as slower only from a higher limit: {limits}."
    if any(map(is_let_pass, filter(None, (network.inference, network.outside, *layers)))):
        yield f"A change of under {format_duration(network.min_effect_ns)} does not count, whatever its percentage."


def _tone(change: Change, network: NetworkChange) -> Tone:
    return "warning" if change.verdict == SLOWER and not network.regressed else _TONES.get(change.verdict, "plain")


def _what_changed(network: NetworkChange) -> list[str]:
    if not network.same_model:
        return ["These are different models, so only their latencies are compared."]
    moves = defaultdict(list)
    for layer in network.layers:
        if layer.moved:
            moves[layer.base_backend, layer.backend].append(shortened(layer.label, 48))
    sentences = [
        f"{plural(len(names), 'layer') if names[_NAMED:] else _listed(names)} moved from {before} to {after}."
        for (before, after), names in moves.items()
    ]
    reshaped = [f"{shortened(each.label, 48)}: {each.facts_change}." for each in network.layers if each.facts_change]
    sentences += reshaped[:_NAMED]
    if reshaped[_NAMED:]:
        sentences.append(f"The shape or type of {plural(len(reshaped) - _NAMED, 'more layer')} changed.")
    if network.verdict != SLOWER and any(layer.verdict == SLOWER for layer in network.layers):
        sentences.append("A slower input, output or constant fails nothing, nor does a layer of a faster network.")
    return sentences


def check_headline(check: Check) -> Paragraph:
    if check.reasons:
        return Paragraph(_cannot_tell(check.reasons), "warning")
    if check.broken:
        return Paragraph(f"Broken: {len(check.broken):,} of {plural(len(check.results), 'limit')}.", "bad")
    return Paragraph(f"Within budget: {plural(len(check.results), 'limit')} checked.", "good")


def check_document(check: Check) -> Document:
    document: Document = [
        check_headline(check),
        *(Paragraph(note, "note") for note in (check.window, *check.notes) if note),
    ]
    if shown := check.broken + [result for result in check.results if result.passed][:_SHOWN_PASSES]:
        rows = [[r.subject, r.statistic, "ok" if r.passed else "broken", r.measured, r.limit] for r in shown]
        tones: list[Tone] = ["plain" if result.passed else "bad" for result in shown]
        document.append(Table(["subject", "statistic", "result", "measured", "limit"], rows, tones, text_columns=3))
    return document
