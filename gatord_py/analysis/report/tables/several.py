"""Several captures in one table, and the figures that are worth following from commit to commit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from gatord_py.analysis.report.build import Report
from gatord_py.analysis.report.figures.stats import Stats
from gatord_py.analysis.report.network_report import FrameReport, NetworkReport
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.text import nearest

_LEAST_FOLLOWED_SHARE = 0.02


@frozen
class Line:
    """One row of the table: a network's latency in one capture, or one of its layers."""

    capture: str
    tags: dict[str, str]
    network: str
    layer: str | None
    runs: int
    stats: Stats


def summary_lines(reports: Mapping[str, Report], with_layers: bool) -> Iterator[Line]:
    for capture, report in reports.items():
        if not (named := _by_name(report)):
            yield Line(capture, report.tags, "", None, 0, Stats())
        for name, network in named.items():
            yield Line(capture, report.tags, name, None, network.runs, network.inferences)
            for row in network.rows if with_layers else ():
                if row.kind in ("layer", "group", "outside"):
                    yield Line(capture, report.tags, name, row.label, network.runs, row)


def followed_figures(reports: Mapping[str, Report], tags: Sequence[str] = ()) -> dict[str, Stats]:
    """Each latency and each large layer, under a name that stays the same from one commit to the next."""
    figures = {}
    owners: dict[str, str] = {}
    for capture, report in reports.items():
        for name, network in _by_name(report).items():
            prefix = name + _tag_words(capture, report, tags)
            if (other := owners.setdefault(prefix, capture)) != capture:
                differing = [key for key, value in report.tags.items() if reports[other].tags.get(key) != value]
                cure = f"add --name-by {differing[0]}" if differing else "record them with a --tag for --name-by"
                raise UsageError(f"{other} and {capture} would both be the trend {prefix!r}; {cure}")
            figures[prefix] = network.inferences
            labels = _distinct([row.label for row in network.layers])
            for label, row in zip(labels, network.layers, strict=True):
                if row.share >= _LEAST_FOLLOWED_SHARE and not row.enqueue_only:
                    figures[f"{prefix}/{label}"] = row
    return figures


def _tag_words(capture: str, report: Report, tags: Sequence[str]) -> str:
    for key in tags:
        if key not in report.tags:
            raise UsageError(f"{capture} has no tag {key!r}{nearest(key, report.tags)}")
    return f" [{', '.join(f'{key}={report.tags[key]}' for key in sorted(set(tags)))}]" if tags else ""


def _by_name(report: Report) -> dict[str, NetworkReport]:
    networks = [each for each in report.workloads if each.inferences.count]
    return dict(zip(_distinct(list(map(_name, networks))), networks, strict=True))


def _name(network: NetworkReport) -> str:
    """A frame goes by its first network, so that a model keeps its name when the delegate splits it."""
    if network.model:
        return network.model["name"]
    numbers = network.networks if isinstance(network, FrameReport) else []
    return f"network {numbers[0] if numbers else network.number}"


def _distinct(names: list[str]) -> list[str]:
    seen = Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return distinct
