"""The model's dataclasses as JSON values, and back.

`keys.KEYS` says which fields are stored, and under which keys. Tables are stored apart, as columns.
"""

import json
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from gatord_py.capture.format.keys import KEYS, Columns

T = TypeVar("T")

_SCALARS: dict[object, tuple[type, ...]] = {int: (int,), float: (int, float), str: (str,), bool: (bool,)}
_LARGEST_INT = 1 << 128  # above any sum of 64-bit numbers, and far below what overflows a float


def to_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item()).encode()


def dump(value: Any, hint: Any = None) -> Any:
    """A copy of all but the tables, as JSON values. It shares no list or dict with the model."""
    return _dumper(hint or _as_it_is(type(value)))(value)


def dump_without(value: Any, left_out: str) -> dict[str, Any]:
    """A dataclass without one of its stored keys."""
    kept = ((key, row) for key, row in plain_fields(_as_it_is(type(value))).items() if key != left_out)
    return {key: _dumper(hint)(getattr(value, name)) for key, (name, hint) in kept}


def load(kind: type[T], data: Any) -> T:
    """The reverse of `dump`, with empty tables. Raises `ValueError` if `data` does not fit the annotations."""
    loaded: T = _loader(_as_it_is(kind))(data)
    return loaded


def rows_of(kind: type) -> dict[str, str | Columns]:
    """The fields of the format's own classes are their keys."""
    if kind.__module__.startswith(f"{__package__}.") and kind not in KEYS:
        return {each.name: each.name for each in fields(kind)}
    for base in kind.__mro__:
        if base in KEYS:
            return KEYS[base]
    raise TypeError(f"{kind.__name__} has no rows in the table of stored keys")


@cache
def plain_fields(kind: type) -> dict[str, tuple[str, Any]]:
    """By stored key, the name and annotation of each field that is not a table."""
    hints = get_type_hints(kind)
    return {key: (row, hints[row]) for key, row in rows_of(kind).items() if isinstance(row, str)}


def dataclass_of(hint: Any) -> type | None:
    """The class of a field that holds one dataclass, or None."""
    only: type = _choices(hint)[0]
    return only if _is_dataclass(only) else None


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
        steps = [(key, name, _dumper(each)) for key, (name, each) in plain_fields(hint).items()]
        return lambda value: {key: step(getattr(value, name)) for key, name, step in steps}
    if _is_a(hint, dict):
        key, item = map(_dumper, (*_arguments(hint), int)[:2])  # a Counter's values are ints
        if _arguments(hint)[0] is str:
            return lambda value: {name: item(each) for name, each in value.items()}
        return lambda value: [[key(name), item(each)] for name, each in value.items()]
    if _is_a(hint, tuple) and ... not in _arguments(hint):
        places = list(map(_dumper, _arguments(hint)))
        return lambda value: [step(each) for step, each in zip(places, value, strict=True)]
    if _is_a(hint, list | tuple | set | frozenset):
        element = _dumper(_arguments(hint)[0])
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
    steps = {key: (name, _loader(hint), NoneType in get_args(hint)) for key, (name, hint) in plain_fields(kind).items()}
    required = {each.name for each in fields(kind) if each.init and each.default is each.default_factory is MISSING}

    def load_fields(data: Any) -> Any:
        values = {}
        for key, value in _expect((dict,), data).items():
            if key in steps:
                name, step, nullable = steps[key]
                try:
                    if value is not None or nullable:
                        values[name] = step(value)
                except ValueError as error:
                    raise ValueError(f"{key!r}: {error}") from None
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
