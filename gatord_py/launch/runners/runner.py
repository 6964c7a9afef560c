"""What every runner does: load a model with some settings, and run it to be recorded, timed or checked."""

import shutil
import signal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatord_py.analysis.tuning.agreement import Output
from gatord_py.analysis.tuning.timing import Timing
from gatord_py.errors import UsageError
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.refusals import explained
from gatord_py.launch.runners.settings import SPELLINGS, TUNING_LEVELS, Settings, option_name
from gatord_py.launch.targets.target import Command, Finished
from gatord_py.text import printable, shortened

# Arm NN prints its log and its profile on standard output, where they would bury the report.
_INTO_FILE = ("sh", "-c", 'file=$1; shift; exec "$@" >"$file"', "sh")


class CannotRunError(UsageError):
    """The message follows the runner's name and a colon."""


class RefusedSettingError(CannotRunError):
    def __init__(self, setting: str, why: str = "") -> None:
        super().__init__(f"it cannot take {option_name(setting)}{why}")


class Float16DroppedError(RefusedSettingError):
    def __init__(self) -> None:
        super().__init__("float16", ", as the first backend has no float16 here")


class HungError(CannotRunError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it gave no result in {seconds:.3g} s")


class Runner(ABC):
    name: str
    resolution_ns = 1  # of the times that it gives

    def __init__(self, model: BareModel) -> None:
        self.model = model
        self._tuning_files: dict[Settings, str] = {}

    @abstractmethod
    def backends(self) -> list[str]:
        """Those that its Arm NN has."""

    @abstractmethod
    def _recorded_words(self, values: dict[str, Any], runs: int, samples: int, kernels: bool) -> list[str]:
        """`values` are the settings that `SPELLINGS` knows, as Arm NN takes them."""

    @abstractmethod
    def _time(self, values: dict[str, Any], cores: Sequence[int], runs: int, timeout: float) -> Timing: ...

    @abstractmethod
    def _answer(self, values: dict[str, Any], cores: Sequence[int], timeout: float) -> tuple[Timing, list[Output]]: ...

    def command(self, settings: Settings, runs: int, kernels: str | None = None) -> Command:
        """To be recorded. With `kernels`, it writes the built-in profiler's output to that file."""
        samples = self.model.samples if self.model.has_own_inputs else 1
        words = self._recorded_words(self._values(settings), runs, samples, bool(kernels))
        return Command([*_INTO_FILE, kernels or "/dev/null", *words], cores=settings.cores)

    def time(self, settings: Settings, runs: int, timeout: float) -> Timing:
        """Run the first sample so many times, with no profiling."""
        return self._time(self._values(settings), settings.cores, runs, timeout)

    def answer(self, settings: Settings, timeout: float) -> tuple[Timing, list[Output]]:
        """Run each sample once, with no profiling."""
        return self._answer(self._values(settings), settings.cores, timeout)

    def check(self, settings: Settings) -> None:
        """Raises `RefusedSettingError` for a setting that this kind of runner never takes."""
        for name in settings.given:
            if name in SPELLINGS and not SPELLINGS[name].is_taken_by(self.name):
                raise RefusedSettingError(name)

    def tune_gpu(self, settings: Settings, timeout: float) -> None:
        """Search for the GPU's work-group sizes, if the settings ask for it. Later runs only read what was found."""
        if not settings.gpu_tuning or settings in self._tuning_files:
            return
        target = self.model.target
        place = target.scratch("gpu-tuning.csv")
        values = self._values(replace(settings, gpu_tuning=None, gpu_tuning_file=None))
        tuning = {"gpu_tuning": TUNING_LEVELS[settings.gpu_tuning], "gpu_tuning_file": place}
        self._time(values | tuning, settings.cores, 1, timeout)
        if not (found := target.fetch(place)):
            raise CannotRunError("the GPU's tuner wrote no file; it needs GpuAcc among the backends")
        if settings.gpu_tuning_file:
            shutil.copyfile(found, settings.gpu_tuning_file)
        self._tuning_files[settings] = place

    def _values(self, settings: Settings) -> dict[str, Any]:
        self.check(settings)
        values = {name: value for name, value in settings.given.items() if name in SPELLINGS}
        if values.pop("gpu_tuning", None):
            values["gpu_tuning_file"] = self._tuning_files[settings]
        elif file := settings.gpu_tuning_file:
            # A copy, since Arm NN writes the file again as it exits.
            name = f"{abs(hash(file))}.csv"
            values["gpu_tuning_file"] = self.model.put_made(name, lambda copy: shutil.copyfile(file, copy))
        return values

    def _execute(self, words: Sequence[str], cores: Sequence[int], timeout: float) -> Finished:
        finished = self.model.target.execute(Command(words, cores=cores), timeout)
        if finished.timed_out:
            raise HungError(timeout)
        return finished

    def _failure(self, finished: Finished, message: str | None = None) -> CannotRunError:
        lines = finished.output.strip().splitlines()
        errors = [line.partition(":")[2].strip() for line in lines if line.startswith(("Error:", "Fatal:"))]
        if said := message or next(iter(errors), None):
            return CannotRunError(explained(said, self.model.graph))
        if finished.returncode < 0:
            ending = f"it crashed ({signal.strsignal(-finished.returncode)})"
        else:
            ending = f"it exited with status {finished.returncode}" if finished.returncode else "it gave no result"
        last = next((line for line in reversed(lines) if line.strip() and not line.startswith("Info:")), None)
        return CannotRunError(f"{ending}, after printing: {shortened(printable(last), 200)}" if last else ending)
