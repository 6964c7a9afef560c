"""Dataclasses that do not change once they are made, and that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which takes a fifth of every command's start-up.
These classes compile `__init__` alone and share the rest.
"""

import sys
from dataclasses import FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar

if sys.version_info >= (3, 11):
    from typing import dataclass_transform
else:
    from typing_extensions import dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: type[T]) -> type[T]:
    """Make a dataclass that is compared, hashed and shown by its fields, and that refuses a change to them."""
    kind.__doc__ = kind.__doc__ or kind.__name__  # or one would be made from its signature, slowly
    made: Any = dataclass(kind, eq=False, repr=False)
    names = [each.name for each in fields(made)]
    contents, settable = attrgetter("__class__", *names), frozenset(names)

    def equals(self: T, other: object) -> bool:
        return contents(self) == contents(other) if type(other) is type(self) else NotImplemented

    def shown(self: T) -> str:
        return f"{type(self).__qualname__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def set_once(self: T, name: str, value: object) -> None:
        held = self.__dict__
        if name in held or name not in settable:  # `__init__` sets every field
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        held[name] = value

    made.__setattr__, made.__delattr__ = set_once, _refuse_deletion
    made.__eq__, made.__repr__, made.__hash__ = equals, shown, lambda self: hash(contents(self))
    return kind


def _refuse_deletion(_: object, name: str) -> None:
    raise FrozenInstanceError(f"cannot delete field {name!r}")
