"""The whole of `tune`: a reference, the candidates, their race, and what to do."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from gatord_py.analysis.gate.compare import DEFAULT_THRESHOLD
from gatord_py.analysis.tuning.agreement import Tolerance, says_little
from gatord_py.analysis.tuning.race import Entry, Race
from gatord_py.analysis.tuning.result import LayerGain, LeftOut, Tuning, candidate, ranked
from gatord_py.errors import GatordError, NoDataError
from gatord_py.frozen import frozen
from gatord_py.launch.board.link import LinkLostError
from gatord_py.launch.runners.bare_model import PROBE_SECONDS, BareModel
from gatord_py.launch.runners.choice import check_settings, find_runner, nothing_runs, runner_names
from gatord_py.launch.runners.cores import core_speeds
from gatord_py.launch.runners.runner import CannotRunError, Runner
from gatord_py.launch.runners.settings import EXECUTE_NETWORK, LITERT, PYARMNN, Settings
from gatord_py.launch.targets.target import LaunchOptions
from gatord_py.launch.tuning.candidates import Way, families, placements, precisions
from gatord_py.launch.tuning.heats import Heats, OutOfTimeError
from gatord_py.launch.tuning.layers import recorded_gains
from gatord_py.launch.tuning.lines import lines_for
from gatord_py.text import plural

_RACE_SHARE = 0.85  # of the time limit. The rest is for finding the layers that gain
_TRIALS_SHARE = 0.6  # after which no new candidate starts, to leave time for judging the others
_PROBE_SHARE, _LEAST_PROBE_SECONDS = 0.1, 5  # for a runner to say what it has
_NO_TIME = "the time ran out; raise --max-duration"


@frozen
class TuningOptions:
    fixed: Settings = Settings()  # every candidate has these
    seconds: float = 120
    tolerance: Tolerance = Tolerance()
    threshold: float = DEFAULT_THRESHOLD
    launch: LaunchOptions = LaunchOptions()


class Search:
    def __init__(self, model: BareModel, options: TuningOptions, say: Callable[[str], None]) -> None:
        self._model, self._options, self._say = model, options, say
        self._start = time.monotonic()
        check_settings(model.target, options.fixed)
        self._speeds = core_speeds(model.target)
        self._race = Race(options.threshold)
        self._heats = Heats(self._race, _RACE_SHARE * options.seconds, options.tolerance, len(self._speeds), say)
        self._reference: str | None = None
        self._notes = [f"{model.guessed_size}."] if model.guessed_size else []
        self._tried: set[Settings] = set()
        self._ran_out = self.link_lost = False
        self._failures: dict[str, CannotRunError] = {}  # by runner
        probe_seconds = min(max(_PROBE_SHARE * options.seconds, _LEAST_PROBE_SECONDS), PROBE_SECONDS)
        model.probe_timeout = lambda: self._heats.timeout(probe_seconds)

    def run(self) -> Tuning:
        layers, interrupted = [], False
        try:
            self._race_candidates()
            layers = self._layers()
        except KeyboardInterrupt:
            interrupted = True
        except LinkLostError as error:  # a candidate may have brought the board down
            if not self._race.entries:
                raise
            self.link_lost = True
            self._notes.append(f"It was given up early, because {str(error).rstrip('.')}.")
        return self._result(layers, interrupted)

    def _race_candidates(self) -> None:
        self._say("looking for runners")
        try:
            runners = self._runners()
            self._take_reference(runners)
            plain = self._enter(way for runner in runners for way in families(runner, self._options.fixed))
            varied = {each: self._enter(self._variations(each)) for each in self._worth_varying(plain)}
            self._heats.run_round()
            for each, variations in varied.items():
                self._enter(self._combinations(each, variations))
            while not self._race.is_settled:
                self._heats.run_round()
        except OutOfTimeError:
            self._ran_out = True
            self._notes.append(f"The time limit ended the race after {plural(self._race.rounds, 'whole round')}.")

    def _runners(self) -> list[Runner]:
        fixed, runners = self._options.fixed, []
        for name in runner_names(fixed):
            try:
                runner = find_runner(name, self._model, fixed.delegate)
                runner.check(fixed)
                runners.append(runner)
            except CannotRunError as error:
                self._failures[name] = error
                self._heats.left_out.append(LeftOut(name, str(error)))
        if not runners:
            raise nothing_runs(self._model, self._failures)
        return runners

    def _take_reference(self, runners: list[Runner]) -> None:
        """TFLite's own kernels define what a model means. Without them, Arm NN at full precision does."""
        ways = []
        with suppress(CannotRunError):
            ways.append(Way(find_runner(LITERT, self._model, None), Settings(no_xnnpack=True), "TFLite"))
        exact = Settings(backends=self._options.fixed.backends)
        for way in (*ways, *(Way(runner, exact, "") for runner in runners)):
            label = way.label if way.backend else f"{way.runner.name} at full precision"
            self._say(f"taking the reference's outputs from {label}")
            try:
                _, self._heats.reference = way.runner.answer(
                    way.settings, self._heats.timeout(self._heats.trial_seconds)
                )
            except CannotRunError as error:
                self._failures[way.runner.name] = error
                continue
            self._reference = label
            if says_little(self._heats.reference):
                self._notes.append(
                    "Every input gave the same outputs, so agreement says little. Give others with --input."
                )
            return
        raise nothing_runs(self._model, self._failures)

    def _enter(self, ways: Iterable[Way | LeftOut]) -> list[Entry]:
        """Returns those that ran."""
        entries = []
        for way in ways:
            if isinstance(way, LeftOut):
                self._heats.left_out.append(way)
            elif way.settings in self._tried:
                continue
            elif self._race.defaults and self._elapsed > _TRIALS_SHARE * self._options.seconds:
                self._heats.left_out.append(LeftOut(way.label, _NO_TIME))
            else:
                self._tried.add(way.settings)
                entries.append(self._trial(way))
        return [each for each in entries if each and not each.failure]

    def _trial(self, way: Way) -> Entry | None:
        try:
            return self._heats.enter(way)
        except OutOfTimeError:
            self._heats.left_out.append(LeftOut(way.label, _NO_TIME))
            return None

    def _worth_varying(self, plain: list[Entry]) -> list[Entry]:
        """The fastest first, in case time runs out. pyarmnn and ExecuteNetwork are one parser, so one will do."""
        ways = self._heats.ways
        covered = {ways[each].backend for each in plain if ways[each].runner.name == EXECUTE_NETWORK}
        kept = [each for each in plain if not (ways[each].runner.name == PYARMNN and ways[each].backend in covered)]
        for each in plain:
            if each not in kept:
                self._heats.left_out.append(LeftOut(f"Settings for {each.label}", "ExecuteNetwork's stand for them"))
        return sorted(kept, key=lambda each: each.median_ns)

    def _variations(self, entry: Entry) -> list[Way | LeftOut]:
        way, operators = self._heats.ways[entry], self._model.graph.operators
        heavy = [each for each in operators if each.facts.macs] or operators
        return [*placements(way, self._speeds), *precisions(way, any(each.facts.dtype == "float32" for each in heavy))]

    def _combinations(self, plain: Entry, variations: list[Entry]) -> list[Way]:
        ways = self._heats.ways
        sound = [each for each in variations if each.is_sound]
        cuts = [ways[each].settings for each in sound if ways[each].cuts_precision]
        placed = [each for each in (plain, *sound) if not ways[each].cuts_precision] or [plain]
        best = ways[min(placed, key=lambda each: each.median_ns)]
        pairs = [(each.fast_math, each.float16) for each in cuts] + [(True, True)] * (len(cuts) > 1)
        return [best.but(fast_math=fast_math, float16=float16) for fast_math, float16 in pairs]

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._start

    def _layers(self) -> list[LayerGain]:
        best, defaults = self._race.best, self._race.defaults
        if not best or not defaults or best is defaults:
            return []
        self._say("recording the defaults and the best, to find the layers that gain")
        launch = replace(self._options.launch, host=False, counters=["none"])
        sides = [(self._heats.ways[each], each) for each in (defaults, best)]
        try:
            return recorded_gains(sides, launch, self._start + self._options.seconds)
        except GatordError as error:
            self._notes.append(f"The layers that gain are not known: {str(error).splitlines()[0]}.")
            return []

    def _result(self, layers: list[LayerGain], interrupted: bool) -> Tuning:
        race, best, defaults = self._race, self._race.best, self._race.defaults
        if not race.entries:
            if interrupted:
                raise KeyboardInterrupt
            reasons = [f"{each.what}: {each.why}" for each in dict.fromkeys(self._heats.left_out)]
            reasons += [_NO_TIME] if self._ran_out else []
            raise NoDataError("\n  ".join(["no candidate gave a result:", *reasons]))
        entries = ranked(race)
        return Tuning(
            model=self._model.path.name,
            machine=self._model.target.name,
            candidates=[candidate(race, each) for each in entries],
            best=entries.index(best) if best else None,
            defaults=entries.index(defaults) if defaults else None,
            threshold=race.threshold,
            reference=self._reference,
            own_inputs=self._model.has_own_inputs,
            layers=layers,
            lines=lines_for(self._heats.ways[best]) if best and best is not defaults else {},
            left_out=list(dict.fromkeys(self._heats.left_out)),
            notes=self._notes,
            interrupted=interrupted,
        )
