"""Having the agent read what `sources/host` parses, for as long as the board has a client."""

import asyncio
import logging

from gatord_py.launch.board.agent import Agent, Channel, files_in, read_request
from gatord_py.sources.host import HostSource, Watch, process_sampler
from gatord_py.sources.host.source import SLOW_PERIOD, YOUNG_PERIOD, YOUNG_SECONDS
from gatord_py.text import plural
from gatord_py.wire.agent_frames import ANY_ENDING, EACH_CLIENT, Kind

log = logging.getLogger("gatord_py")

_LATEST_FILES = 1  # a group of the reported system's
# The agent rests for so many times as long as a reading took. A short run needs all the samples that it can get.
_FIRST_REST_FACTOR, _REST_FACTOR = 300, 1500
_FIRST_SECONDS = 2.0


class _Readings(Channel):
    def __init__(self, agent: Agent, source: HostSource, thorough: bool) -> None:
        super().__init__(agent)
        self._source, self._thorough = source, thorough

    def ask_for(self, process_files: list[str], others: list[str], seconds: float, rest_factor: int) -> None:
        patterns = [f"/proc/{EACH_CLIENT}/{name.replace('*', ANY_ENDING)}" for name in process_files]
        self.agent.send(Kind.READ, self.number, read_request(patterns + others, round(seconds * 1000), rest_factor))

    def on_files(self, body: bytes) -> None:
        self.agent.system.update(_LATEST_FILES, *files_in(body))
        self._source.sample(self._thorough)

    def on_dropped(self, count: int) -> None:
        if self._thorough:
            log.warning("the link to %s was too slow, and lost %s", self.agent.name, plural(count, "machine sample"))


class BoardSampler:
    """Without `sampling` it records only where each client's clock stands."""

    def __init__(self, agent: Agent, sampling: bool) -> None:
        self._source = HostSource(sampling, agent.system)
        self._quick = _Readings(agent, self._source, thorough=False)
        self._thorough = _Readings(agent, self._source, thorough=True)
        self._timers: list[asyncio.TimerHandle] = []

    def start(self) -> None:
        self._pace(YOUNG_PERIOD, _FIRST_REST_FACTOR)

    def stop(self) -> None:
        self._cancel_timers()
        for readings in (self._quick, self._thorough):
            readings.close()
            readings.end()

    def watch(self, pid: int) -> Watch:
        """As a client opens. The agent has just sent a thorough reading."""
        watch = self._source.watch(pid, local=True)
        self._source.sample()
        self._pace(YOUNG_PERIOD, _FIRST_REST_FACTOR)
        self._cancel_timers()
        later = asyncio.get_running_loop().call_later
        self._timers = [
            later(_FIRST_SECONDS, self._pace, YOUNG_PERIOD, _REST_FACTOR),
            later(YOUNG_SECONDS, self._pace, YOUNG_SECONDS, _REST_FACTOR),  # the thorough readings are enough
        ]
        return watch

    def _cancel_timers(self) -> None:
        for timer in self._timers:
            timer.cancel()

    def _pace(self, quick_seconds: float, rest_factor: int) -> None:
        if sensors := self._source.sensors:
            files = [*process_sampler.FILES]
            self._quick.ask_for(files, [], quick_seconds, rest_factor)
            files += process_sampler.THOROUGH_FILES
            files += process_sampler.CONTAINER_FILES if self._source.has_containers else ()
            self._thorough.ask_for(files, sensors.files, SLOW_PERIOD, rest_factor)
