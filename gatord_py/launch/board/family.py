"""Which of a board's processes come from the agent's commands. It adopts their orphans, so all descend from it."""

from typing import NamedTuple

from gatord_py.launch.board.agent import Agent
from gatord_py.launch.board.processes import run_script
from gatord_py.launch.process_tree import FORKED_WITHOUT_EXEC
from gatord_py.text import printable
from gatord_py.wire.agent_frames import ANY_ENDING

_MOST_ANCESTORS = 64


class _Stat(NamedTuple):
    pid: int
    name: str
    has_ended: bool
    parent: int
    flags: int


def _parsed(stat: bytes) -> _Stat | None:
    pid, _, rest = stat.partition(b" (")
    name, _, after = rest.rpartition(b")")
    if not (fields := after.split()):
        return None
    return _Stat(int(pid), name.decode(errors="replace"), fields[0] == b"Z", int(fields[1]), int(fields[6]))


async def _stat_of(agent: Agent, pid: int) -> _Stat | None:
    return _parsed(b"".join((await agent.read([f"/proc/{pid}/stat"])).values()))


async def as_stranger(agent: Agent, pid: int, stat: bytes) -> str | None:
    """A client in words, or None if it is ours, or has gone. `stat` is that file as it connected, if it was read."""
    if not pid:
        return f"a process in another container on {agent.name}"
    client = ancestor = _parsed(stat) or await _stat_of(agent, pid)
    for _ in range(_MOST_ANCESTORS):
        if not ancestor or ancestor.parent == agent.pid:
            return None
        if ancestor.parent <= 1:
            break
        ancestor = await _stat_of(agent, ancestor.parent)
    return printable(f"pid {pid} ({client.name}) on {agent.name}") if client else None


async def forked_with_armnn(agent: Agent) -> int | None:
    """The pid of a daemon or worker: a copy of an application, which goes on with its work and may outlive it."""
    stats = filter(None, map(_parsed, (await agent.read([f"/proc/{ANY_ENDING}/stat"])).values()))
    running, ours = [each for each in stats if not each.has_ended], {agent.pid}
    while children := [each for each in running if each.parent in ours and each.pid not in ours]:
        ours |= {each.pid for each in children}
        for each in children:
            script = 'grep -q /libarmnn.so "/proc/$1/maps"'
            if each.flags & FORKED_WITHOUT_EXEC and not await run_script(agent, script, [str(each.pid)]):
                return each.pid
    return None


async def is_running(agent: Agent, pid: int) -> bool:
    return bool((stat := await _stat_of(agent, pid)) and not stat.has_ended)
