"""Running candidates by turns, within a time limit."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gatord_py.analysis.tuning.agreement import Output, Tolerance, agreement, float16_had_no_effect
from gatord_py.analysis.tuning.race import Entry, Race
from gatord_py.analysis.tuning.result import LeftOut
from gatord_py.launch.experiment import in_turn
from gatord_py.launch.runners.runner import CannotRunError, Float16DroppedError, HungError, RefusedSettingError
from gatord_py.launch.runners.settings import Settings
from gatord_py.launch.tuning.candidates import Way
from gatord_py.text import plural

_RUN_NS = 200_000_000  # of inferences in one run. Runs differ more than inferences do, so many short ones are best
_FEWEST_INFERENCES, _MOST_INFERENCES = 4, 2000
_TRIAL_SHARE = 0.25  # of the time limit, for one candidate's first trial
_PATIENCE, _PATIENCE_SECONDS = 10, 5  # a run has hung once it takes this many times as long as it should, and more


class OutOfTimeError(Exception):
    pass


class Heats:
    """`say` is told what is being done."""

    def __init__(
        self, race: Race, seconds: float, tolerance: Tolerance, cores: int, say: Callable[[str], None]
    ) -> None:
        self.race, self._tolerance, self._cores, self._say = race, tolerance, cores, say
        self.deadline = time.monotonic() + seconds
        self.trial_seconds = _TRIAL_SHARE * seconds
        self.reference: Sequence[Output] = ()
        self.ways: dict[Entry, Way] = {}
        self.left_out: list[LeftOut] = []
        self._seconds: dict[Entry, float] = {}  # that its trial took
        self._float32_outputs: dict[Settings, Sequence[Output]] = {}

    def timeout(self, wanted: float) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTimeError
        return min(wanted, left)

    def enter(self, way: Way) -> Entry | None:
        """Give it its first trial. Returns None if it is left out."""
        settings = {name: str(each) if isinstance(each, Path) else each for name, each in way.settings.given.items()}
        entry = Entry(way.label, settings, way.asks(self._cores), way.runner.resolution_ns)
        self._say(f"trying {way.label}")
        try:
            way.runner.check(way.settings)
            way.runner.tune_gpu(way.settings, self.timeout(self.trial_seconds))
            start = time.monotonic()
            entry.trial, outputs = way.runner.answer(way.settings, self.timeout(self.trial_seconds))
            self._seconds[entry] = time.monotonic() - start
            self._check_float16(way, outputs)
            entry.outputs = agreement(self.reference, outputs, self._tolerance)
        except RefusedSettingError as error:
            self.left_out.append(LeftOut(way.label, str(error)))
            return None
        except CannotRunError as error:
            self._fail(entry, error)
        self.race.entries.append(entry)
        self.ways[entry] = way
        return entry

    def _check_float16(self, way: Way, outputs: Sequence[Output]) -> None:
        """Arm NN drops the setting where the first backend lacks it, and most runners do not pass its warning on."""
        # Where the work is placed does not change the values.
        alike = replace(way.settings, float16=False, threads=None, cores=(), gpu_tuning=None)
        if not way.settings.float16:
            self._float32_outputs.setdefault(alike, outputs)
            return
        if alike not in self._float32_outputs:
            _, self._float32_outputs[alike] = way.runner.answer(alike, self.timeout(self.trial_seconds))
        if float16_had_no_effect(self._float32_outputs[alike], outputs):
            raise Float16DroppedError

    def run_round(self) -> None:
        race = self.race
        race.drop_losers()
        self._say(f"round {race.rounds + 1}, with {plural(len(race.running), 'candidate')}")
        for entry in in_turn(race.running, race.rounds):
            way, runs = self.ways[entry], inferences_for(entry)
            expected = self._seconds[entry] + runs * entry.median_ns / 1e9
            try:
                timeout = self.timeout(_PATIENCE * expected + _PATIENCE_SECONDS)
                entry.runs[race.rounds] = way.runner.time(way.settings, runs, timeout)
            except CannotRunError as error:
                self._fail(entry, error)
        race.rounds += 1

    def _fail(self, entry: Entry, error: CannotRunError) -> None:
        if isinstance(error, HungError) and time.monotonic() >= self.deadline:
            raise OutOfTimeError from error
        entry.failure = str(error)


def inferences_for(entry: Entry) -> int:
    return min(max(round(_RUN_NS / max(entry.median_ns, 1)), _FEWEST_INFERENCES), _MOST_INFERENCES)
