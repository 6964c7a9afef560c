"""A made-up run on a made-up machine: what its thread did is scripted, and is sampled as the kernel would book it."""

import numpy as np

from gatord_py.analysis.report.build import build_report
from gatord_py.analysis.report.query import Query
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Layer, Model, Network, StreamInfo, series
from gatord_py.model.cpu_profile import CpuProfile
from gatord_py.wire import StreamMetadata
from gatord_py.wire.pipeline_names import DEVICE_SOFTWARE

MS = 10**6
PID, THREAD = 40, 41
BOOT = 1_800_000_000 * 10**9  # Unix time
START = 500 * 10**9  # on the client's clock
MACHINE_KINDS = {"preempted", "little_core", "clock", "page_faults", "memory_growth", "stalls"}


class Run:
    def __init__(self, names=("a", "b", "c"), backend="CpuRef", model=None, software="Armnn 33.0", ahead=0):
        """`ahead` is how far the client's clock is ahead of the machine's."""
        self.model = model or Model()
        self.stream = self.model.open_stream(StreamInfo(f"local:{PID}", pid=PID, started=(BOOT + START) / 1e9))
        self.stream.metadata = StreamMetadata(PID, software=software)
        self.stream.staged = software == DEVICE_SOFTWARE
        self.stream.clock.exact = True
        self.stream.clock.add(START + ahead, BOOT + START)
        self.network = Network(1)
        self.network.layers = [Layer(index, name, backend) for index, name in enumerate(names)]
        self.stream.networks.append(self.network)
        self.process = self.stream.process
        self.process.host.started, self.process.host.cores = BOOT + START - 200 * MS, [0, 1]
        self.now, self._ahead = START, ahead
        self.levels = {series.RESIDENT: 50e6, series.CORE.of(THREAD): 0}
        self._totals = dict.fromkeys((series.CPU_TIME, series.WAITING, series.PAGE_FAULTS, series.KERNEL_TIME), 0)
        self._next_sample = START
        self._random = np.random.default_rng(1)

    def work(self, ns, faults=0, function=None):
        """With `faults`, the time is the kernel's."""
        if function:
            self.sample_stack(["main", function], self.now, ns)
        rates = {series.CPU_TIME: 1e-3}
        if faults:
            rates |= {series.PAGE_FAULTS: faults / ns, series.KERNEL_TIME: 1e-3}
        self._spend(ns, rates)

    def wait(self, ns):
        self._leave_core(ns, True)
        self._totals[series.WAITING] += ns / 1000  # the kernel books a wait as it ends

    def sleep(self, ns):
        self._leave_core(ns, False)

    def infer(self, *layers):
        """Each is a layer's time on the core, give or take 2%, or a function that scripts it."""
        edges = [self.now]
        for layer in layers:
            if callable(layer):
                layer()
            else:
                self.work(int(layer * self._random.uniform(0.98, 1.02)))
            edges.append(self.now)
        edges = np.array(edges) + self._ahead
        self.network.add_inferences(
            {"start": edges[:1], "duration": edges[-1:] - edges[0], "thread": np.array([THREAD])}
            | {"executions": np.array([len(layers)])},
            {"layer": np.arange(len(layers)), "start": edges[:-1], "duration": np.diff(edges)}
            | {"thread": np.full(len(layers), THREAD)},
        )

    def with_perf(self):
        self.process.cpu = CpuProfile(MS)
        return self

    def sample_stack(self, stack, start, ns, thread=THREAD):
        profile, times = self.process.cpu, BOOT + np.arange(start + MS // 2, start + ns, MS)
        if stack not in profile.stacks:
            profile.stacks.append(stack)
        profile.samples.append(time=times, thread=thread, stack=profile.stacks.index(stack))

    def report(self, **options):
        return build_report(self.model.streams, Manifest(), Query(**options))

    def findings(self):
        return {finding.kind: finding for finding in self.report().networks[0].findings}

    def causes(self):
        return set(self.findings()) & MACHINE_KINDS

    def _leave_core(self, ns, preempted):
        if self.process.cpu:
            self.process.cpu.off_core.append(time=[BOOT + self.now], thread=THREAD, duration=ns, preempted=preempted)
        self._spend(ns, {})

    def _spend(self, ns, rates):
        while self._next_sample < self.now + ns:
            time, elapsed = [BOOT + self._next_sample], self._next_sample - self.now
            for key, total in self._totals.items():
                self.process.series.add(key.of(THREAD), time, [total + rates.get(key, 0) * elapsed])
            for key, level in self.levels.items():
                owner = self.process if key.name in (series.RESIDENT.name, series.CORE.name) else self.process.machine
                owner.series.add(key, time, [level])
            self._next_sample += 25 * MS
        for key, rate in rates.items():
            self._totals[key] += rate * ns
        self.now += ns
