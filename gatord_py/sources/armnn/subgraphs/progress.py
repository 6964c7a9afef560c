"""The node that an invoke is stuck in, or that its process ended in. native/library/tflite/progress.h says so."""

import re
from typing import NamedTuple

from gatord_py.naming.layer_names import operator_name
from gatord_py.sources.armnn.subgraphs.description import kind_of

# An invoke is known by its start and its thread. With no node, the notice says that it has left the last one.
_NOTICE = re.compile(r"gatord-py invoke N N (?:N N N N (.{0,64}))?".replace("N", "([0-9a-f]{1,15})"), re.DOTALL)
_MOST = 64


class RunningNode(NamedTuple):
    invoke_start: int
    thread: int
    network: int  # the GUID of the one that earlier invokes with these inputs were sent as, or 0
    start: int
    position: int  # among the subgraph's nodes
    code: int
    name: str  # of a custom operator or a delegate

    @property
    def layer_name(self) -> str:
        return operator_name(kind_of(self.code, self.name), self.position, None, "")


class RunningNodes(dict[tuple[int, int], RunningNode]):
    def read(self, notice: str) -> None:
        if found := _NOTICE.fullmatch(notice):
            began, thread, network, start, position, code = (int(each or "0", 16) for each in found.groups()[:6])
            if found[7] is None:
                self.pop((began, thread), None)
                return
            self[began, thread] = RunningNode(began, thread, network, start, position, code, found[7])
            if len(self) > _MOST:
                del self[next(iter(self))]
