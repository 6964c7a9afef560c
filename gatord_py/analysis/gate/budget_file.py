"""Reading a budget file."""

import math
import os
import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import field
from typing import Any

from gatord_py.analysis.report.tables.columns import FIGURES, Unit
from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.text import nearest
from gatord_py.typed_file import read_typed
from gatord_py.units import parse_duration, parse_share, parse_size

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TIMES = ("min", "median", "p90", "p99", "max", "mean", "total")
_OF_A_DEADLINE: dict[str, Unit] = {"missed": "share", "missed_streak": "count"}
# For each kind of rule, what it can limit, and the unit of that.
STATISTICS: dict[str, dict[str, Unit]] = {
    "network": {**dict.fromkeys((*_TIMES, "first"), "time"), "count": "count", "throughput": "rate", **_OF_A_DEADLINE},
    "layer": {key: column.unit for key, column in FIGURES.items()},
    "span": {**dict.fromkeys(_TIMES, "time"), "count": "count"},
    "counter": dict.fromkeys(("total", "min", "mean", "max", "last", "samples"), "count"),
    "process": {"peak_memory": "bytes", "first_result": "time"},
}
_SELECTORS = {
    "network": ("number", "frame", "deadline"),
    "layer": ("match", "network"),
    "span": ("match",),
    "counter": ("match", "core"),
    "process": (),
}
_PARSERS: dict[Unit, Callable[[str], float]] = {"time": parse_duration, "share": parse_share, "bytes": parse_size}


@frozen
class Limit:
    statistic: str
    value: float
    at_least: bool
    unit: Unit


@frozen
class Rule:
    kind: str
    limits: list[Limit]
    match: str = "*"
    network: int | None = None
    core: int | None = None
    frame: int | None = None
    model: str | None = None  # a name or a glob, as each tag's value is
    tags: Sequence[tuple[str, str]] = ()
    deadline_ns: int | None = None


@frozen
class Budgets:
    rules: list[Rule] = field(default_factory=list)
    min_inferences: int | None = None
    forbidden_backends: list[str] = field(default_factory=list)


def read_budgets(path: str | os.PathLike[str]) -> Budgets:
    text = read_typed(path)
    try:
        return parse_budgets(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        hint = '. A value with a unit goes in straight quotes, as in median = "2.5ms"' if "=" in line else ""
        raise UsageError(f"{path} is not TOML: {error}{f': {line!r}' if line else ''}{hint}") from error
    except RecursionError:
        raise UsageError(f"{path} is not a budget file: its brackets or tables are nested too deeply") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def parse_budgets(document: dict[str, Any]) -> Budgets:
    _known(document, ("min_inferences", "forbidden_backends", *STATISTICS), "at the top")
    rules = []
    for kind in STATISTICS:
        tables = document.get(kind, [])
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            try:
                rules.append(_rule(kind, table))
            except UsageError as error:
                raise UsageError(f"[[{kind}]] number {number}: {error}") from error
    backends = document.get("forbidden_backends", [])
    backends = [backends] if isinstance(backends, str) else backends
    if not isinstance(backends, list) or not all(isinstance(each, str) for each in backends):
        raise UsageError('forbidden_backends must be a list of names, such as ["CpuRef"]')
    budgets = Budgets(rules, _whole(document, "min_inferences"), backends)
    if budgets == Budgets():
        raise UsageError("it sets no limit; `gatord-py check CAPTURE --init` writes a starting file")
    return budgets


def _known(table: dict[str, Any], keys: Collection[str], where: str) -> None:
    for key in table:
        if key in ("min_inferences", "forbidden_backends") and key not in keys:
            raise UsageError(f"{key} belongs at the top of the file, above every [[section]]")
        if key not in keys:
            raise UsageError(f"unknown key {key!r} {where}{nearest(key, keys)}")


def _whole(table: dict[str, Any], key: str) -> int | None:
    value = table.get(key)
    if value is not None and not str(value).strip().isdecimal():
        raise UsageError(f"{key} must be a whole number, not {value!r}")
    return None if value is None else int(value)


def _rule(kind: str, table: object) -> Rule:
    if not isinstance(table, dict):
        raise UsageError(f"it must be a section of limits, not {table!r}")
    _known(table, ("model", "tag", *_SELECTORS[kind], *STATISTICS[kind]), "here")
    if "match" in _SELECTORS[kind] and not isinstance(table.get("match"), str):
        raise UsageError('it needs a name or a glob, such as match = "Conv2D*"')
    limits = [_limit(kind, key, value) for key, value in table.items() if key in STATISTICS[kind]]
    deadline = _deadline(table["deadline"]) if "deadline" in table else None
    of_deadline = [limit.statistic for limit in limits if limit.statistic in _OF_A_DEADLINE]
    if of_deadline and deadline is None:
        raise UsageError(f'{of_deadline[0]} needs a deadline beside it, such as deadline = "33ms"')
    if deadline is not None and not of_deadline:
        limits.append(Limit("missed", 0, at_least=False, unit="share"))
    if not limits:
        raise UsageError(f"it sets no limit; choose from {', '.join(STATISTICS[kind])}")
    network = _whole(table, "number" if kind == "network" else "network")
    model = table.get("model")
    if model is not None and not (isinstance(model, str) and model.strip()):
        raise UsageError('model must be a file\'s name or a glob, such as model = "detector.tflite"')
    # A capture keeps only the file's name.
    name = model and re.split(r"[/\\]", model.strip())[-1]
    core, frame = _whole(table, "core"), _whole(table, "frame")
    return Rule(
        kind, limits, table.get("match", "*"), network, core, frame, name, _tags(table.get("tag", [])), deadline
    )


def _deadline(written: object) -> int:
    try:
        return parse_duration(str(written))
    except UsageError as error:
        raise UsageError(f"deadline: {error}") from error


def _tags(written: object) -> list[tuple[str, str]]:
    if isinstance(written, dict):
        written = [f"{key}={value}" for key, value in written.items()]
    tags = []
    for each in written if isinstance(written, list) else [written]:
        key, equals, value = str(each).partition("=")
        if not (equals and key.strip()):
            raise UsageError(f'tag must be KEY=VALUE or a list of those, such as tag = "board=pi4", not {each!r}')
        tags.append((key.strip(), value.strip()))
    return tags


def _limit(kind: str, statistic: str, written: object) -> Limit:
    parts = re.fullmatch(r"\s*([<>]=|[≤≥])?\s*(.*?)\s*", str(written), re.DOTALL)
    assert parts
    unit = STATISTICS[kind][statistic]
    at_least = parts[1] in (">=", "≥") if parts[1] else unit == "rate"
    try:
        if unit in _PARSERS:
            return Limit(statistic, _PARSERS[unit](parts[2]), at_least, unit)
        if not math.isfinite(value := float(parts[2].removesuffix("/s"))):
            raise ValueError
    except ValueError:
        raise UsageError(f"{statistic}: {written!r} is not a number, with or without <= or >= before it") from None
    except UsageError as error:
        raise UsageError(f"{statistic}: {error}") from error
    return Limit(statistic, value, at_least, unit)
