"""Synthetic streams with what the preloaded library measures, packed with `struct` alone."""

import struct
from itertools import count

from tests import synthetic

OFF_CORE, CPU_KERNEL, GPU_KERNEL = range(3)


class MeasuredClient(synthetic.Client):
    def __init__(self, **options):
        super().__init__(preloaded=True, **options)
        self.declared = set()

    def measure(self, loaded, durations, parts=(), cpu=None, switches=(0, 0), faults=(0, 0), cores=(0, 0), **options):
        """One inference. A part is (kind, execution, name, start, duration); switches are (voluntary, involuntary)."""
        for name in {name for _, _, name, _, _ in parts if name} - self.declared:
            self.declared.add(name)
            self.label(name)
        self.commit()
        self.guids = count(inference := next(self.guids))
        first_packet = len(self.packets)
        self.infer(loaded, durations, **options)
        if cpu is None:
            cpu = sum(durations) + options.get("between", 0) - sum(part[4] for part in parts if part[0] == OFF_CORE)
        body = struct.pack("<QQ6I", inference, cpu, *switches, *faults, *cores)
        for kind, execution, name, start, duration in parts:
            body += struct.pack("<IIQQQ", kind, execution, synthetic.guid_of(name) if name else 0, start, duration)
        self.packets.insert(first_packet, synthetic.packet(48, 0, body))
