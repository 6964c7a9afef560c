"""The model's dataclasses as JSON values, and back.

Everything follows from the annotations of their fields, so a new field is stored with no new code. Tables are stored
apart, as columns: `tables_of` finds them, and `put_table` puts them back.
"""

import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, lru_cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from gatord_py.model import Process, Stream
from gatord_py.model.tables import Table, Totals

T = TypeVar("T")
TablePath = tuple[str, ...]  # the fields that lead to a table; within a dict of tables, the key as JSON

# Each of these is stored as a part of its own, or says only how one model holds its streams.
_APART: dict[type, set[str]] = {
    Stream: {
        "process",
        "machine",
        "clock",
        "networks",
        "entities",
        "retired",
        "retired_networks",
        "retired_inferences",
    },
    Process: {"streams"},
}
_SCALARS: dict[object, tuple[type, ...]] = {int: (int,), float: (int, float), str: (str,), bool: (bool,)}
_LARGEST_INT = 1 << 128  # above any sum of 64-bit numbers, and far below what overflows a float


def to_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item()).encode()


def dump(value: Any, hint: Any = None) -> Any:
    """A copy of all but the tables, as JSON values. It shares no list or dict with the model."""
    return _dumper(hint or _class_of(value))(value)


def load(kind: type[T], data: Any) -> T:
    """The reverse of `dump`, with empty tables. Raises `ValueError` if `data` does not fit the annotations."""
    loaded: T = _loader(_as_it_is(kind))(data)
    return loaded


def tables_of(holder: Any, path: TablePath = ()) -> Iterator[tuple[TablePath, Table]]:
    for name in _table_fields(_class_of(holder)):
        value = getattr(holder, name)
        if isinstance(value, Table):
            yield (*path, name), value
        elif isinstance(value, dict):
            yield from (((*path, name, _key_text(key)), table) for key, table in value.items())
        elif value is not None:
            yield from tables_of(value, (*path, name))


def put_table(holder: Any, path: TablePath, make: Callable[[Table | None], Table]) -> None:
    """`make` is given the empty table that is there, if any. A path that this release does not know is passed over."""
    name, hint = path[0], _table_fields(_class_of(holder)).get(path[0])
    if hint is Table and len(path) == 1:
        setattr(holder, name, make(getattr(holder, name)))
    elif hint is None or len(path) == 1 or (value := getattr(holder, name)) is None:
        return
    elif isinstance(value, dict):
        key = _loader(_arguments(hint)[0])(json.loads(path[1]))
        value[key] = make(value[key] if hasattr(value, "__missing__") else None)
    else:
        put_table(value, path[1:], make)


def with_tables(holder: T, change: Callable[[Table], Table]) -> T:
    """A copy in which each table has been changed. It shares its plain fields with `holder`."""
    changed = copy.copy(holder)
    for name in _table_fields(_class_of(holder)):
        value = getattr(holder, name)
        if isinstance(value, Table):
            setattr(changed, name, change(value))
        elif isinstance(value, dict):
            setattr(changed, name, type(value)({key: change(table) for key, table in value.items()}))
        elif value is not None:
            setattr(changed, name, with_tables(value, change))
    return changed


def _class_of(value: object) -> Any:
    return type(value)


@lru_cache(maxsize=4096)
def _key_text(key: Any) -> str:
    return to_json(key).decode()


@cache
def _hints(kind: type) -> dict[str, Any]:
    """The fields that are stored. Totals and arrays are worked out again from the tables."""
    hints = get_type_hints(kind)
    names = [each.name for each in fields(kind) if each.init and each.name not in _APART.get(kind, ())]
    return {
        name: hints[name]
        for name in names
        if not name.startswith("_") and hints[name] is not Totals and not _is_array(hints[name])
    }


def _is_array(hint: Any) -> bool:
    origin = get_origin(hint)
    return origin is np.ndarray or get_origin(getattr(origin, "__value__", None)) is np.ndarray


@cache
def _table_fields(kind: type) -> dict[str, Any]:
    """The fields that are a table, a dict of tables, or a dataclass with such a field."""
    found = {name: _choices(hint)[0] for name, hint in _hints(kind).items()}
    return {
        name: hint for name, hint in found.items() if _is_tables(hint) or (_is_dataclass(hint) and _table_fields(hint))
    }


@cache
def _plain_fields(kind: type) -> dict[str, Any]:
    return {name: hint for name, hint in _hints(kind).items() if not _is_tables(hint)}


def _is_tables(hint: Any) -> bool:
    return hint is Table or (_is_a(hint, dict) and _arguments(hint)[-1] is Table)


def _is_dataclass(hint: Any) -> bool:
    return is_dataclass(hint)


def _is_a(hint: Any, base: Any) -> bool:
    kind = get_origin(hint) or hint
    return isinstance(kind, type) and issubclass(kind, base)


def _choices(hint: Any) -> list[Any]:
    """What a value that is not None can be."""
    return (
        [each for each in get_args(hint) if each is not NoneType] if get_origin(hint) in (Union, UnionType) else [hint]
    )


def _arguments(hint: Any) -> tuple[Any, ...]:
    """The types in brackets: for a named tuple its fields', and for a subclass its base's."""
    if hasattr(hint, "_fields"):
        return tuple(get_type_hints(hint).values())
    return get_args(hint) or get_args(hint.__orig_bases__[0])


def _is_scalar(hint: Any) -> bool:
    return all(each in _SCALARS or each is Any or get_origin(each) is Literal for each in _choices(hint))


def _as_it_is(value: Any) -> Any:
    return value


@cache
def _dumper(hint: Any) -> Callable[[Any], Any]:
    """Made once for each type, since this runs on the server's loop."""
    if _is_scalar(hint):
        return _as_it_is
    if (only := _choices(hint)[0]) is not hint:
        return lambda value: None if value is None else _dumper(only)(value)
    if _is_dataclass(hint):
        steps = [(name, _dumper(each)) for name, each in _plain_fields(hint).items()]
        return lambda value: {name: step(getattr(value, name)) for name, step in steps}
    if _is_a(hint, dict):
        key, item = map(_dumper, (*_arguments(hint), int)[:2])  # a Counter's values are ints
        if _arguments(hint)[0] is str:
            return lambda value: {name: item(each) for name, each in value.items()}
        return lambda value: [[key(name), item(each)] for name, each in value.items()]
    if _is_a(hint, tuple) and ... not in _arguments(hint):
        places = list(map(_dumper, _arguments(hint)))
        return lambda value: [step(each) for step, each in zip(places, value, strict=True)]
    if _is_a(hint, list | tuple | set | frozenset) and not _is_tables(inner := _arguments(hint)[0]):
        element = _dumper(inner)
        return list if element is _as_it_is else lambda value: list(map(element, value))
    raise TypeError(f"a field of type {hint} cannot be stored in a capture")


@cache
def _loader(hint: Any) -> Callable[[Any], Any]:
    if hint is Any:
        return _as_it_is
    if _is_scalar(hint):
        # A Literal takes any text, so that a value from a later release is no damage.
        kinds = [kind for each in _choices(hint) for kind in _SCALARS.get(each, (str,))]
        return partial(_scalar, (*kinds, NoneType) if NoneType in get_args(hint) else tuple(kinds))
    if (only := _choices(hint)[0]) is not hint:
        return lambda data: None if data is None else _loader(only)(data)
    if _is_dataclass(hint):
        return _dataclass_loader(hint)
    kind, arguments = get_origin(hint) or hint, _arguments(hint)
    if issubclass(kind, dict):
        key, item = map(_loader, (*arguments, int)[:2])
        if arguments[0] is str:
            return lambda data: kind({name: item(each) for name, each in _expect((dict,), data).items()})
        return lambda data: kind({key(name): item(each) for name, each in map(_as_list, _as_list(data))})
    if issubclass(kind, tuple) and ... not in arguments:
        places, make = list(map(_loader, arguments)), getattr(kind, "_make", tuple)
        return lambda data: make([step(each) for step, each in zip(places, _as_list(data), strict=True)])
    element = _loader(arguments[0])
    return lambda data: kind(map(element, _as_list(data)))


def _dataclass_loader(kind: Any) -> Callable[[Any], Any]:
    """A field that is absent, or null where it cannot be, takes its default."""
    steps = {name: (_loader(hint), NoneType in get_args(hint)) for name, hint in _plain_fields(kind).items()}
    required = {each.name for each in fields(kind) if each.init and each.default is each.default_factory is MISSING}

    def load_fields(data: Any) -> Any:
        values = {}
        for name, value in _expect((dict,), data).items():
            if name in steps and (value is not None or steps[name][1]):
                try:
                    values[name] = steps[name][0](value)
                except ValueError as error:
                    raise ValueError(f"{name!r}: {error}") from None
        if missing := required - values.keys():
            raise ValueError(f"{min(missing)!r} is missing")
        return kind(**values)

    return load_fields


def _scalar(kinds: tuple[type, ...], data: Any) -> Any:
    _expect(kinds, data)
    if type(data) is not int:
        return data
    if abs(data) > _LARGEST_INT:
        raise ValueError("it is too large")
    return float(data) if float in kinds else data


def _expect(kinds: tuple[type, ...], data: Any) -> Any:
    if type(data) not in kinds:  # `isinstance` would take true for a number
        raise ValueError(f"it cannot be {type(data).__name__}")
    return data


_as_list = partial(_expect, (list,))
