"""Wording shared by every message, and making a client's text safe to print."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal or forge a log line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def matches(name: str, pattern: str) -> bool:
    """Whether a name is the pattern itself or fits it as a glob, in any letter case."""
    name, pattern = name.casefold(), pattern.casefold()
    return name == pattern or fnmatchcase(name, pattern)


def nearest(word: str, choices: Iterable[str], likeness: float = 0) -> str:
    """A suggestion to end a message with, or nothing if no choice is that alike."""
    by_fold = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_fold, n=1, cutoff=likeness)
    return f"; did you mean {by_fold[close[0]]!r}?" if close else ""


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long name, since both of its ends tell it from others."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
