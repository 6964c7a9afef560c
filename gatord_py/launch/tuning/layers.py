"""Recording the defaults and the best, once the race is over, to see which layers gain."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gatord_py import api
from gatord_py.analysis.tuning.race import Entry
from gatord_py.analysis.tuning.result import LayerGain, layer_gains
from gatord_py.errors import NoDataError
from gatord_py.launch.experiment import Experiment, Side
from gatord_py.launch.model_jobs import job_of_runner
from gatord_py.launch.runners.choice import Ready
from gatord_py.launch.runners.request import DEFAULT_RUNS
from gatord_py.launch.targets.target import LaunchOptions
from gatord_py.launch.tuning.candidates import Way
from gatord_py.launch.tuning.heats import inferences_for

_ROUNDS = 3


def recorded_gains(sides: Sequence[tuple[Way, Entry]], launch: LaunchOptions, deadline: float) -> list[LayerGain]:
    start = time.monotonic()
    if start >= deadline:
        raise NoDataError("the time ran out")
    jobs = [
        replace(
            job_of_runner(Ready(way.runner, way.settings), min(inferences_for(entry), DEFAULT_RUNS)), title=way.label
        )
        for way, entry in sides
    ]
    target, launch = sides[0][0].runner.model.target, replace(launch, max_duration=(deadline - start) / len(jobs))
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("defaults", "best")]
        with Experiment(target, list(map(Side, jobs, folders)), launch, quiet=True) as experiment:
            experiment.record_all(1)
            while experiment.rounds < _ROUNDS and _has_time(start, deadline, experiment.rounds):
                experiment.record_all(1)
        before, after = (api.open(folder).report() for folder in folders)
    if not (gains := layer_gains(before, after)):
        raise NoDataError("the defaults' layers could not be timed")
    return gains


def _has_time(start: float, deadline: float, rounds: int) -> bool:
    now = time.monotonic()
    return now + 2 * (now - start) / rounds < deadline
