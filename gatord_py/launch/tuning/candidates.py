"""Which settings are worth trying, and what each asks for.

A *family* is one runner with one first backend. Its plain member is tried first. If that works, each setting is tried
alone, and then the best way to place the work is tried with each way to cut precision.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from gatord_py.analysis.tuning.result import LeftOut
from gatord_py.frozen import frozen
from gatord_py.launch.runners.runner import Runner
from gatord_py.launch.runners.settings import DEFAULT_BACKENDS, LITERT, RUNNERS, Settings, as_text
from gatord_py.text import plural

_SLOW_BACKENDS = ("CpuRef", "TosaRef")  # written to be read, not to be fast


@frozen
class Way:
    """One way to run the model."""

    runner: Runner
    settings: Settings
    backend: str  # the first that it will use

    def but(self, **changes: object) -> "Way":
        return replace(self, settings=replace(self.settings, **changes))  # type: ignore[arg-type]

    @property
    def label(self) -> str:
        settings = self.settings
        parts = [
            f"{self.runner.name} {'without XNNPACK' if self.backend == 'TFLite' else self.backend}",
            settings.threads and plural(settings.threads, "thread"),
            settings.cores and f"cores {as_text(settings.cores)}",
            settings.fast_math and "fast math",
            settings.float16 and "float16",
            (settings.gpu_tuning or settings.gpu_tuning_file) and "tuned",
        ]
        return ", ".join(str(part) for part in parts if part)

    @property
    def cuts_precision(self) -> bool:
        return self.settings.fast_math or self.settings.float16

    def asks(self, cores: int) -> tuple[int, ...]:
        """Precision counts most, then the machine's cores, then the user's trouble."""
        settings = self.settings
        threads = settings.threads or (cores if self.backend == "CpuAcc" else 1)
        lost = settings.fast_math + 2 * settings.float16
        return lost, threads, len(settings.given), RUNNERS.index(self.runner.name)


def families(runner: Runner, fixed: Settings) -> Iterator[Way | LeftOut]:
    """The runner's own defaults come first."""
    plain = replace(fixed, runner=runner.name)
    if runner.name == LITERT:
        yield Way(runner, plain, "TFLite" if fixed.no_xnnpack else "XNNPACK")
        if not fixed.no_xnnpack:
            yield Way(runner, replace(plain, no_xnnpack=True), "TFLite")
        return
    present = runner.backends()
    wanted = fixed.backends or DEFAULT_BACKENDS
    usable = tuple(name for name in wanted if name in present)
    yield Way(runner, plain, (usable or wanted)[0])
    if fixed.backends or not present:
        return
    for name in present:
        if name not in (*DEFAULT_BACKENDS, *_SLOW_BACKENDS):
            yield Way(runner, replace(plain, backends=(name, *usable)), name)
    if lacking := [name for name in ("CpuAcc", "GpuAcc") if name not in present]:
        yield LeftOut(f"{runner.name} on {' and '.join(lacking)}", f"its Arm NN has only {', '.join(present)}")


def placements(way: Way, core_speeds: Mapping[int, int]) -> Iterator[Way | LeftOut]:
    """Threads and cores, or the GPU's tuner."""
    settings = way.settings
    if way.backend == "GpuAcc" and not (settings.gpu_tuning or settings.gpu_tuning_file):
        yield way.but(gpu_tuning="rapid")
    if way.backend not in ("CpuAcc", "XNNPACK", "TFLite") or settings.threads:
        return
    cores = settings.cores or tuple(core_speeds)
    if len(cores) == 1:
        yield LeftOut("More threads", "there is one core")
    counts = sorted({*(count for count in (1, 2, 4, 8, 16) if count < len(cores)), min(len(cores), 64)})
    yield from (way.but(threads=count) for count in counts if count > 1 or way.backend == "CpuAcc")
    # Work is split evenly, so the slowest core sets the pace.
    slowest = min(core_speeds[core] for core in cores)
    if not settings.cores and (big := tuple(core for core in cores if core_speeds[core] > slowest)):
        yield way.but(cores=big, threads=len(big))


def precisions(way: Way, has_floats: bool) -> Iterator[Way | LeftOut]:
    if way.backend in _SLOW_BACKENDS:
        yield LeftOut(f"Threads, fast math and float16 on {way.backend}", "they make it no faster")
    elif way.backend in ("CpuAcc", "GpuAcc") and not has_floats:
        yield LeftOut("Fast math and float16", "the model does its work in integers")
    elif way.backend in ("CpuAcc", "GpuAcc"):
        yield from (way.but(**{name: True}) for name in ("fast_math", "float16") if name not in way.settings.given)
