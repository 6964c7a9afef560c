"""Changing every table that a part of the model holds."""

import copy
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import TypeVar

from gatord_py.model.series import SeriesSet
from gatord_py.model.tables import Table

T = TypeVar("T")


def with_tables(holder: T, change: Callable[[Table], Table], but: tuple[object, ...] = ()) -> T:
    """A copy in which each table has been changed. It shares its plain fields with `holder`, and those in `but`."""
    if isinstance(holder, Table):
        return change(holder)  # type: ignore[return-value]
    if isinstance(holder, SeriesSet):
        return SeriesSet({key: change(table) for key, table in holder.items()})  # type: ignore[return-value]
    if not is_dataclass(holder):
        return holder
    changes = {
        name: changed
        for name, value in getattr(holder, "__dict__", {}).items()
        if not any(value is each for each in but) and (changed := with_tables(value, change, but)) is not value
    }
    if not changes:
        return holder
    result = copy.copy(holder)
    vars(result).update(changes)
    return result
