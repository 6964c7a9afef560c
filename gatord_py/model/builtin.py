"""What the built-in profiler says of a network, other than its kernels."""

from dataclasses import dataclass, field


@dataclass
class BuiltinFacts:
    gpu_timers_off: bool = False  # there are OpenCL kernels, but all their timers read zero
    overhead_ns: int = 0  # in a typical inference, the built-in profiler's own work that a stream shows
    setup_ns: dict[str, int] = field(default_factory=dict)  # any of "parse", "optimise" and "load", in that order
