"""The tree of events in the built-in profiler's text.

The text looks like JSON, but a JSON parser refuses much of it: Arm NN prints names unescaped, with whatever quotes and
stray bytes they hold, old releases repeat keys, log lines fall around it and into it, and files are cut short.
"""

import codecs
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

Text = bytes | mmap.mmap

OPENING = re.compile(rb'"ArmNN"\s*:\s*\{')
_TOKEN = re.compile(
    rb"""[\s,\]]* (?:
        (?P<close> \} )
      | "raw" \s*:\s* \[ (?P<raw> [^\]]* ) \]
      | "(?P<key> [^"\n]+ )" \s*:\s* (?P<value> "[^"]*" | [-+.\w]+ )
      | "Graph" \s*:\s* \[
      | "(?P<label> .*? )" \s*:\s* \{
      | (?P<unlabelled> \{ )
      | [^"\s,\]] [^\n]*  # a line of the log
    )""",
    re.VERBOSE | re.DOTALL,
)
_NUMBERED = re.compile(r"(.*)_#(\d{1,9})", re.DOTALL)
_MOST_DEPTH = 64
_STAMP = re.compile(
    rb"""^(?:
        \d\d-\d\d\ [\d:.]+ \ +(?:\d+\ +){1,2} [VDIWEF]\ [^:\n]*:           # logcat
      | (?:\d\d-\d\d\ [\d:.]+\ )? [VDIWEF]/[^:\n]*:                        # logcat -v time, brief or tag
      | (?:\w{3}\ +\d+\ [\d:.]+ | \d{4}-\d\d-\d\dT\S+ | \[\ *[\d.]+\]) \ \S+\ [^\s"]+:  # journalctl and syslog
      | \d{4}-\d\d-\d\dT\S+                                                # docker logs -t, and CI
    )""",
    re.VERBOSE | re.MULTILINE,
)


@dataclass(slots=True)
class Node:
    label: str  # without its `_#N`; empty for an entry of the `Graph` list
    number: int = 0
    raw: bytes | None = None  # the text of its list of values
    fields: dict[str, str] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)
    whole: bool = False  # the text did not end inside it

    def child(self, *labels: str) -> "Node | None":
        return next((child for child in self.children if child.label in labels), None)


def as_printed(text: Text) -> Text:
    """Undo what befalls the text on its way: PowerShell saves it as UTF-16, and loggers put a stamp on each line."""
    if text[:2] == codecs.BOM_UTF16_LE:
        text = text[:].decode("utf-16", errors="replace").encode()
    if opening := OPENING.search(text):
        line = text[text.rfind(b"\n", 0, opening.start()) + 1 : opening.start()]
        if _STAMP.match(line):
            return _STAMP.sub(b"", text)
    return text


def trees(text: Text) -> Iterator[tuple[Node, slice, slice]]:
    """Each profile in the text, with where the log before it lies and where it lies itself."""
    log_start = 0
    openings = [match.span() for match in OPENING.finditer(text)]
    for (start, body), (limit, _) in pairwise([*openings, (len(text), 0)]):
        root, end = _tree(text, body, limit)
        yield root, slice(log_start, start), slice(start, end)
        log_start = end


def _tree(text: Text, at: int, limit: int) -> tuple[Node, int]:
    root = Node("ArmNN")
    path = [root]
    while 0 < len(path) < _MOST_DEPTH and (token := _TOKEN.match(text, at, limit)):
        at, kind, node = token.end(), token.lastgroup, path[-1]
        if kind == "close":
            node.whole = True
            node.children.sort(key=lambda child: child.number)  # a tool may have sorted the keys
            path.pop()
        elif kind == "raw":
            node.raw = token["raw"]
        elif kind == "value":
            node.fields[token["key"].decode(errors="replace")] = token["value"].strip(b'"').decode(errors="replace")
        elif kind in ("label", "unlabelled"):
            label = (token["label"] or b"").decode(errors="replace")
            numbered = _NUMBERED.fullmatch(label)
            path.append(Node(numbered[1], int(numbered[2])) if numbered else Node(label))
            node.children.append(path[-1])
    return root, at
