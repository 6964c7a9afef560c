"""Watching clients while they are connected: one thread samples, and the event loop fills the model."""

import threading
import time
from dataclasses import replace

from gatord_py.beat import BEAT_SECONDS, until_beat
from gatord_py.model import Machine, Stream
from gatord_py.sources.host.clocks import ClockRecorder
from gatord_py.sources.host.machine_facts import this_machine
from gatord_py.sources.host.pending import PendingSamples
from gatord_py.sources.host.process_sampler import ProcessSampler, own_id
from gatord_py.sources.host.sensors import Sensors
from gatord_py.sources.host.system import LocalSystem, System

_SHARE_OF_A_CORE = 0.007  # the thread rests for long enough to stay within this
_SHARE_OF_AGE = 0.4  # when sampling seldom, the rest after a sample
YOUNG_SECONDS = 60.0
YOUNG_PERIOD = 0.025
SLOW_PERIOD = 0.25  # of older clients, of sensors, and of what seldom changes
_PUBLISHING_PERIOD = 0.4


class HostSource:
    """One machine's. Without `sampling` it records only where each client's clock stands.

    With `seldom`, for a server that is left running, samples thin out to one in two beats as a client ages.
    """

    def __init__(self, sampling: bool = True, system: System | None = None, seldom: bool = False) -> None:
        self._seldom = seldom
        self.system = system or LocalSystem()
        self.sensors = Sensors(self.system) if sampling else None
        self.machine = PendingSamples()
        self.description = this_machine() if sampling and system is None else Machine()
        # Guards `_sampled` and additions to pending samples. It is never held while a file is read.
        self._lock = threading.Lock()
        self._sampled: dict[int, tuple[ProcessSampler, list[PendingSamples]]] = {}  # by pid
        self._newest_client = 0.0
        self._slow_due = 0.0
        self._wake = threading.Event()
        self._stopping = False

    def watch(self, pid: int | None, local: bool) -> "Watch":
        """From any thread, as a client is accepted. `pid` is the kernel's word for it."""
        return Watch(self, pid, local)

    def run(self) -> None:
        """The sampling thread's work, until `stop`."""
        used = time.thread_time()
        while not self._stopping:
            if thorough := time.monotonic() >= self._slow_due:
                self._slow_due = time.monotonic() + SLOW_PERIOD
            self.sample(thorough)
            cost = time.thread_time() - used
            used += cost
            rest = max(self._period(), cost / _SHARE_OF_A_CORE)
            if self._wake.wait(rest if self._sampled else None):
                self._wake.clear()

    def _period(self) -> float:
        age = time.monotonic() - self._newest_client
        if not self._seldom:
            return YOUNG_PERIOD if age < YOUNG_SECONDS else SLOW_PERIOD
        period = max(age * _SHARE_OF_AGE, YOUNG_PERIOD)
        return period if period < BEAT_SECONDS / 2 else until_beat() + (BEAT_SECONDS if period > BEAT_SECONDS else 0)

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    @property
    def has_containers(self) -> bool:
        with self._lock:
            return any(sampler.in_container for sampler, _ in self._sampled.values())

    def sample(self, thorough: bool = True) -> None:
        """With `thorough`, the sensors and what seldom changes are read too."""
        with self._lock:
            sampled = list(self._sampled.values())
        if not sampled or not self.sensors:
            return
        for sampler, queues in sampled:
            if readings := sampler.read(thorough):
                now = self.system.read_at() // 1000 * 1000
                with self._lock:
                    for pending in queues:
                        pending.add(now, readings)
        if thorough:
            readings = self.sensors.read()
            with self._lock:
                self.machine.add(self.system.read_at() // 1000 * 1000, readings)

    def begin(self, pid: int, pending: PendingSamples, earlier: ProcessSampler | None) -> ProcessSampler:
        """A process with several connections is sampled once."""
        new = earlier or ProcessSampler(pid, self.system)
        with self._lock:
            was_idle = not self._sampled
            sampler, queues = self._sampled.setdefault(pid, (new, []))
            queues.append(pending)
        self._newest_client, self._slow_due = time.monotonic(), 0.0
        if was_idle:  # otherwise a stream of short-lived clients would set the pace
            self._wake.set()
        return sampler

    def end(self, pid: int, pending: PendingSamples) -> None:
        with self._lock:
            queues = self._sampled[pid][1]
            queues.remove(pending)
            if not queues:
                del self._sampled[pid]
            pending.finish()
            self.machine.finish()


class Watch:
    """One client. Its methods are for the event loop."""

    def __init__(self, source: HostSource, pid: int | None, local: bool, earlier: "Watch | None" = None) -> None:
        self._source, self._pid, self._local = source, pid or 0, local
        self._clock, self._pending = ClockRecorder(source.system.clocks), PendingSamples()
        # A board sends the files that say who a process is as it connects, and most later readings lack them.
        self._own_pid: int | None = earlier._own_pid if earlier else None
        if local and pid and not earlier:
            self._own_pid = own_id(f"/proc/{pid}", source.system.read)
        self._sampler: ProcessSampler | None = None
        if self._own_pid and source.sensors:
            self._sampler = source.begin(self._pid, self._pending, earlier._first_sampler if earlier else None)
        self._first_sampler: ProcessSampler | None = self._sampler  # which outlasts the sampling
        self._due = 0.0

    @property
    def is_sampled(self) -> bool:
        return self._sampler is not None

    @property
    def has_samples(self) -> bool:
        return bool(self._pending or self._source.machine)

    def again(self) -> "Watch":
        """For another stream of the same process."""
        return Watch(self._source, self._pid, self._local, earlier=self)

    def publish(self, stream: Stream) -> None:
        """Move what has been sampled into the model, unless that was done a moment ago."""
        if stream.metadata is None:
            return
        if not self._is_the_client(stream):
            self._stop_sampling()
        self._clock.update(stream, self._is_the_client(stream), last=False)
        if self._sampler and time.monotonic() >= self._due:
            self.publish_samples(stream)

    def publish_samples(self, stream: Stream) -> None:
        """Unlike the clock, these do not need the stream to be decoded up to now."""
        if self._sampler and stream.metadata and self._is_the_client(stream):
            self._due = time.monotonic() + _PUBLISHING_PERIOD
            self._move(self._sampler, stream)

    def close(self, stream: Stream | None) -> None:
        sampler = self._sampler
        self._stop_sampling()
        if stream and stream.metadata:
            self._clock.update(stream, self._is_the_client(stream), last=True)
            if sampler and self._is_the_client(stream):
                self._move(sampler, stream)

    def _is_the_client(self, stream: Stream) -> bool:
        """False for a remote client, and for a local process that only passes a stream on, as a replay does."""
        return self._local and self._own_pid in (None, stream.pid)

    def _stop_sampling(self) -> None:
        if self._sampler:
            self._source.end(self._pid, self._pending)
            self._sampler = None

    def _move(self, sampler: ProcessSampler, stream: Stream) -> None:
        self._pending.move_to(stream.process.series)
        stream.process.machine.learn(self._source.description)
        self._source.machine.move_to(stream.process.machine.series)
        if sampler.facts.started and self._source.sensors:
            stream.process.host = replace(sampler.facts, capacities=self._source.sensors.capacities)
