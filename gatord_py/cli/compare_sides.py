"""The two sides of `compare`: read from captures or recorded by turns, one pair or a set of them."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gatord_py.analysis.gate.compare import Criteria, compare
from gatord_py.analysis.gate.comparison import RUNS_AT_A_TIME, Comparison
from gatord_py.analysis.gate.sets import VerdictSet
from gatord_py.analysis.report.explanations import why_no_inferences
from gatord_py.analysis.tuning.agreement import Tolerance
from gatord_py.api import Capture
from gatord_py.capture.reading.sets import members
from gatord_py.capture.reading.window import Window
from gatord_py.cli import files
from gatord_py.cli.each_board import board_tag, for_each
from gatord_py.cli.jobs import files_of_sides, jobs_of, lines_of_set
from gatord_py.cli.option_groups import model_options
from gatord_py.cli.option_groups.target_options import target_of
from gatord_py.errors import GatordError, NoDataError, UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.targets.target import BoardOptions, LaunchOptions, Target

if TYPE_CHECKING:
    from gatord_py.launch.experiment import Side


@frozen
class Compared:
    captures: Sequence[Capture]
    comparison: Comparison


@frozen
class Stored:
    criteria: Criteria
    window: Window
    choices: model_options.ModelChoices

    def compare(self, base: Path, new: Path) -> Compared | VerdictSet[Comparison]:
        before, after = members(base), members(new)
        if len(before) < 2 and len(after) < 2:
            return self._pair(next(iter(before.values()), base), next(iter(after.values()), new))
        if not (before and after):
            one, other = (base, new) if before else (new, base)
            raise UsageError(f"{one} is a set of captures and {other} is not; name two sets, or one capture of each")
        if self.choices.models or self.choices.kernels:
            raise UsageError("--model and --kernels go with two captures, and not with sets")
        result = _unmatched(list(before), list(after))
        for name in (name for name in before if name in after):
            try:
                result.members[name] = self._pair(before[name], after[name]).comparison
            except GatordError as error:
                result.errors[name] = str(error)
        return result

    def _pair(self, *paths: Path) -> Compared:
        joined = files_of_sides(self.choices)
        base, new = (files.read_capture(path, self.window, *side) for path, side in zip(paths, joined, strict=True))
        return Compared([base, new], compare(base, new, self.criteria))


def _unmatched(before: Sequence[str], after: Sequence[str]) -> VerdictSet[Comparison]:
    result = VerdictSet[Comparison]()
    result.reasons += [f"{name} of the base set has no match in the new one" for name in before if name not in after]
    result.notes += [f"{name} is new, and is not judged." for name in after if name not in before]
    return result


@frozen
class Recorded:
    criteria: Criteria
    window: Window
    choices: model_options.ModelChoices
    boards: Sequence[BoardOptions]
    launch: LaunchOptions
    tolerance: Tolerance
    repeat: int | None
    keep: Path | None
    force: bool

    def compare(self, base: str, new: str) -> Compared | VerdictSet[Comparison]:
        before, after = lines_of_set(base), lines_of_set(new)
        if len(before) == len(after) and not any(map(os.path.isdir, (base, new))):
            after = dict(zip(before, after.values(), strict=True))  # lists pair in order, and folders by name
        if len(before) == len(after) == 1 and len(self.boards) < 2:
            with target_of(self.boards) as target:
                return self._pair(target, [*before.values(), *after.values()], "")
        result = _unmatched(list(before), list(after))

        def record(target: Target, name: str, model: str) -> None:
            result.members[name] = self._pair(target, [before[model], after[model]], name).comparison

        for name, error in for_each(self.boards, [name for name in before if name in after], record).items():
            result.errors[name] = str(error)
        return result

    def _pair(self, target: Target, lines: Sequence[str], name: str) -> Compared:
        from gatord_py.launch.experiment import Experiment, Side
        from gatord_py.launch.model_jobs import outputs_agreement

        jobs = jobs_of(target, lines, self.choices)
        with tempfile.TemporaryDirectory() as scratch:
            sides = [
                Side(job, Path(self.keep or scratch, side, name), board_tag(self.boards, target))
                for job, side in zip(jobs, ("base", "new"), strict=True)
            ]
            with Experiment(target, sides, self.launch, replace=self.force, quiet=True) as experiment:
                more = self.repeat or RUNS_AT_A_TIME
                while more:
                    title = f"Recording runs {experiment.rounds + 1} to {experiment.rounds + more} of each"
                    with files.progress_bar(title, len(sides) * more) as advance:
                        experiment.record_all(more, advance)
                    base, new = captures = [self._read(side) for side in sides]
                    comparison = compare(base, new, self.criteria)
                    more = 0 if self.repeat else comparison.further_runs(experiment.rounds)
            for job, capture in zip(jobs, captures, strict=True):
                files.warn(f"`{job.title}`: {problem}" for problem in job.check(capture.streams))
        outputs = outputs_agreement(jobs[0], jobs[1], self.tolerance)
        if isinstance(outputs, str):
            return Compared(captures, replace(comparison, notes=[outputs, *comparison.notes]))
        return Compared(captures, replace(comparison, outputs=outputs))

    def _read(self, side: "Side") -> Capture:
        from gatord_py.launch.outcome import why_elsewhere

        assert side.folder
        capture = files.read_capture(side.folder, self.window)
        if not capture.model.has_timings:
            cause = why_elsewhere(side.job.title.split()) or why_no_inferences(capture.streams)
            raise NoDataError(f"`{side.job.title}`: {cause}")
        return capture
