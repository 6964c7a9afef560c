"""The stored keys never change, and every field of the model has one."""

import json
import shutil
import struct
import zlib
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest

import gatord_py
from gatord_py.capture.format import packing, plain_data
from gatord_py.capture.format.keys import APART, KEYS, NOT_STORED, SERIES, Columns
from gatord_py.capture.format.manifest import FORMAT
from gatord_py.capture.format.segment_file import SegmentFile
from gatord_py.capture.reading.reader import read
from gatord_py.capture.reading.window import Window
from gatord_py.model import Model, series
from gatord_py.model.series import SeriesKey
from gatord_py.model.tables import Table
from gatord_py.sources.host import perf_file
from gatord_py.sources.tflite.graph import ModelGraph
from tests.capture.recording import command
from tests.support import DATA

PINNED = DATA / "pinned"
SERIES_NAMES = {value: name for name, value in vars(series).items() if isinstance(value, SeriesKey)}
# These lead to what is listed under another name, or are not in the files.
SEEN_ELSEWHERE = {
    "manifest.streams",
    "manifest.recording",
    "manifest.warnings",
    "manifest.notes",
    "summary.parts",
    "summary.rows",
    "summary.contents",
}


def segment_from_text(text):
    """The layout that docs/reference/captures.md gives, written without the product's code."""
    tables = []
    for path, columns in text["tables"].items():
        listed = {name: [np.array(values).dtype.name, values] for name, values in columns.items()}
        rows = len(next(iter(columns.values())))
        tables.append({"path": path.split(" / "), "first": 0, "rows": rows, "listed": listed})
    body = packing.compress(json.dumps({"parts": text["parts"], "tables": tables}).encode())
    sizes = {"parts": list(text["parts"]), "rows": sum(each["rows"] for each in tables), "contents": len(body)}
    head = json.dumps(text["summary"] | sizes).encode()
    return struct.pack("<4sIIII", b"GPS2", len(head), zlib.crc32(head), len(body), zlib.crc32(body)) + head + body


def pinned_capture(number):
    if (folder := PINNED / f"format-{number}").exists():
        return folder
    Path("c/segments").mkdir(parents=True)
    for name, text in json.loads(folder.with_suffix(".json").read_text(encoding="utf-8")).items():
        Path("c", name).write_bytes(segment_from_text(text) if name.endswith(".seg") else json.dumps(text).encode())
    return Path("c")


def roots(folder):
    model, manifest, _ = read(folder, Window())
    found = {"manifest": manifest, "stream": model.streams[0]}
    if (path := folder / "models-9.json").exists():
        found["models"] = plain_data.load(list[ModelGraph], json.loads(path.read_bytes())["models"])
    if (path := folder / "segments/stream-0001.000001.seg").exists():
        found["summary"] = SegmentFile(path).segments[0].summary
    return found


def walk(path, value):
    """Each value that can be reached, by the model's own names."""
    if path in SEEN_ELSEWHERE:
        return
    yield path, value
    if isinstance(value, Table):
        yield from ((f"{path}.{name}", value[name].tolist()) for name in value.names)
    elif is_dataclass(value):
        for each in fields(value):
            if each.name not in NOT_STORED.get(type(value), ()) and not each.name.startswith("_"):
                yield from walk(f"{path}.{each.name}", getattr(value, each.name))
    elif has_parts(value):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            name = f"{SERIES_NAMES[key.of('')]} {key.part}".strip() if isinstance(key, SeriesKey) else key
            yield from walk(f"{path}[{name}]", each)


def has_parts(value):
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return isinstance(value, Table) or is_dataclass(value) or any(map(has_parts, inside))


def reached(found):
    return [pair for name, root in found.items() for pair in walk(name, root)]


def values(found):
    return {f"{path} = {value!r}" for path, value in reached(found) if not has_parts(value)}


def pinned_values(number):
    """The lines of values.txt that hold for a format. A line such as `[formats 2 3]` heads each section."""
    lines, holds = set(), False
    for line in (PINNED / "values.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("[formats"):
            holds = str(number) in line.strip("[]").split()
        elif line and holds:
            lines.add(line)
    return lines


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_gives_its_pinned_values(number):
    pinned = pinned_values(number)
    assert len(pinned) > 10 and sorted(pinned - values(roots(pinned_capture(number)))) == []


def test_every_value_of_the_newest_format_is_pinned():
    unpinned = values(roots(pinned_capture(FORMAT))) - pinned_values(FORMAT)
    assert not unpinned, "check these, and add them to tests/data/pinned/values.txt:\n" + "\n".join(sorted(unpinned))


def test_what_is_written_now_gives_the_pinned_values_back():
    before = roots(pinned_capture(FORMAT))
    command("export", "c", "--to", "archive", "-o", "a.zip")
    shutil.unpack_archive("a.zip", "a")
    assert values({"stream": roots(Path("a"))["stream"]}) == values({"stream": before["stream"]})


def test_the_pinned_capture_has_every_row_with_a_value_that_is_no_default():
    held = [value for _, value in reached(roots(pinned_capture(FORMAT)))]
    unpinned = [SERIES_NAMES[kind] for kind in SERIES.values() if not any(has_series(each, kind) for each in held)]
    for kind, rows in KEYS.items():
        instances = [each for each in held if type(each) is kind]
        for row in rows.values() if kind.__module__ != Columns.__module__ else ():
            name = row.field if isinstance(row, Columns) else row
            if not any(differs_from_default(each, name, row) for each in instances):
                unpinned.append(f"{kind.__name__}.{name}")
    assert not unpinned, f"give these a value in tests/data/pinned/format-{FORMAT}.json"


def has_series(value, kind):
    return isinstance(value, series.SeriesSet) and kind in {key.of("") for key in value}


def default_of(kind, name):
    (found,) = (each for each in fields(kind) if each.name == name)
    return found.default if found.default_factory is MISSING else found.default_factory()


def differs_from_default(holder, name, row):
    value = getattr(holder, name)
    if isinstance(value, Table):
        return all((value[column] != row.absent.get(key, 0)).any() for key, column in row.columns.items())
    return value != default_of(type(holder), name)


def classes_in(hint):
    return {hint} if is_dataclass(hint) else {kind for each in get_args(hint) for kind in classes_in(each)}


@pytest.mark.parametrize("kind", [*KEYS, Model], ids=lambda kind: kind.__name__)
def test_every_field_and_column_has_a_row(kind):
    rows = KEYS.get(kind, {}).values()
    stored = [row.field if isinstance(row, Columns) else row for row in rows]
    names = [each.name for each in fields(kind)] if is_dataclass(kind) else vars(kind())
    listed = [*stored, *APART.get(kind, ()), *NOT_STORED.get(kind, ())]
    assert sorted(listed) == sorted(name for name in names if not name.startswith("_"))
    hints = get_type_hints(kind)
    assert {each for name in (*stored, *APART.get(kind, ())) for each in classes_in(hints.get(name))} <= set(KEYS)
    for row in rows:
        if isinstance(row, Columns):
            empty = default_of(kind, row.field)
            table = empty if isinstance(empty, Table) else empty[series.CPU_TIME]
            assert sorted(row.columns.values()) == sorted(table.names)


def test_every_series_has_a_row():
    assert sorted(SERIES.values()) == sorted(SERIES_NAMES)


def test_a_stored_cpu_profile_keeps_its_keys():
    stream = gatord_py.open(PINNED / "format-2").streams[0]
    expected, stream.process.cpu, stream.info.run = values({"cpu": stream.process.cpu}), None, 9
    model = Model()
    model.streams = [stream]
    perf_file.attach(model, {"cpu-9.npz": (PINNED / "format-2/cpu-9.npz").read_bytes()})
    assert values({"cpu": stream.process.cpu}) == expected
