"""GatordMock's command files."""

import os
import shlex

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.text import nearest
from gatord_py.typed_file import read_typed
from gatord_py.wire import ActivateTimeline, Command, DeactivateTimeline, PeriodicSelection, RequestDirectory


@frozen
class Wait:
    microseconds: int


@frozen
class SelectByName:
    """A SET that has to wait for the client's directory."""

    period_us: int
    counters: tuple[str, ...]


Step = Command | Wait | SelectByName

_PLAIN: dict[str, Command] = {"LIST": RequestDirectory(), "ENABLE": ActivateTimeline(), "DISABLE": DeactivateTimeline()}


def read_command_file(path: str | os.PathLike[str]) -> list[Step]:
    steps = []
    for number, line in enumerate(read_typed(path).split("\n"), 1):
        try:
            if words := shlex.split(line, comments=True):
                steps.append(_step(words[0].upper(), words[1:]))
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from error
    return steps


def _step(verb: str, arguments: list[str]) -> Step:
    if verb in _PLAIN:
        if arguments:
            raise ValueError(f"{verb} takes no arguments, but has {arguments[0]!r}")
        return _PLAIN[verb]
    if verb == "WAIT":
        if len(arguments) != 1:
            raise ValueError("WAIT takes one number, of microseconds")
        return Wait(_number(arguments[0], "a time in microseconds", 32))
    if verb == "SET":
        if len(arguments) < 2:
            raise ValueError("SET takes a period in microseconds, then at least one counter")
        period, counters = _number(arguments[0], "a period in microseconds", 32), arguments[1:]
        uids = [_number(word, "a counter's uid", 16) for word in counters if not any(map(_is_in_name, word))]
        return (
            PeriodicSelection(period, tuple(uids))
            if len(uids) == len(counters)
            else SelectByName(period, tuple(counters))
        )
    raise ValueError(f"{verb!r} is not a command{nearest(verb, [*_PLAIN, 'WAIT', 'SET'])}")


def _is_in_name(char: str) -> bool:
    return char.isalpha() or char in "*?"


def _number(word: str, what: str, bits: int) -> int:
    if not word.isdecimal() or int(word) >> bits:
        raise ValueError(f"{word!r} is not {what}: write a whole number below {1 << bits}, in digits alone")
    return int(word)
