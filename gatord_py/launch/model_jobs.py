"""Jobs that run bare models, alone or to be compared."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from gatord_py.analysis.tuning.agreement import Agreement, Tolerance, agreement, same_shapes
from gatord_py.errors import UsageError
from gatord_py.launch.job import Job
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.choice import LOAD_SECONDS, Ready, first_that_runs
from gatord_py.launch.runners.inputs import same_real_values
from gatord_py.launch.runners.request import DEFAULT_RUNS, ModelRequest
from gatord_py.launch.runners.runner import CannotRunError
from gatord_py.launch.runners.settings import LITERT, RUNNERS
from gatord_py.launch.targets.target import Target

log = logging.getLogger("gatord_py")


def job_of_runner(ready: Ready, runs: int, with_kernels: bool = False) -> Job:
    model = ready.runner.model
    kernels = model.target.scratch("kernels.txt") if with_kernels else None
    command = ready.runner.command(ready.settings, runs, kernels)
    return Job(command, [str(model.path), *ready.settings.words], [model.graph], kernels=kernels, bare=ready)


def model_jobs(target: Target, requests: Sequence[ModelRequest]) -> list[Job]:
    """Several are made as alike as they can be, so that a comparison shows only what the user changed."""
    models = [BareModel(target, each.path, each.feed.input, each.feed.input_shape) for each in requests]
    if len({tuple(each.feed.input) for each in requests}) == 1:
        _share_inputs(models)
    readies = [_ready(model, request) for model, request in zip(models, requests, strict=True)]
    for ready in readies:
        if guess := ready.runner.model.guessed_size:
            log.warning("%s: %s", ready.runner.model.path, guess)
        for reason in ready.passed_over:
            log.warning("%s is not run with %s", ready.runner.model.path, reason)
    free = [place for place, each in enumerate(requests) if not (each.settings.runner or each.settings.delegate)]
    common = max((readies[place].runner.name for place in free), key=RUNNERS.index, default=None)
    for place in free:
        request, model = requests[place], models[place]
        if readies[place].runner.name != common:
            with suppress(UsageError):
                readies[place] = _ready(model, replace(request, settings=replace(request.settings, runner=common)))
        name = readies[place].runner.name
        if readies[place].passed_over or name == LITERT or name != common:
            log.warning("%s is run with %s%s", model.path, name, ", and not with Arm NN" if name == LITERT else "")
    return [
        job_of_runner(ready, request.feed.runs or DEFAULT_RUNS, request.kernels)
        for ready, request in zip(readies, requests, strict=True)
    ]


def _ready(model: BareModel, request: ModelRequest) -> Ready:
    return first_that_runs(model, request.settings, request.kernels)


def _share_inputs(models: Sequence[BareModel]) -> None:
    """A quantised model takes only a range of values, so its float twin is given those."""
    leader = max(models, key=lambda model: any(each.scale for each in model.inputs))
    for model in models:
        if [each.shape for each in model.arrays] == [each.shape for each in leader.arrays]:
            with suppress(UsageError):  # their types have nothing in common
                model.arrays = list(map(same_real_values, leader.arrays, leader.inputs, model.inputs))
                model.inputs_from = leader


def outputs_agreement(base: Job, new: Job, tolerance: Tolerance) -> Agreement | str | None:
    """Or a sentence that says why they are not compared. None unless both are bare models."""
    if not (base.bare and new.bare):
        return None
    if base.bare.runner.model.inputs_from is not new.bare.runner.model.inputs_from:
        return "The outputs are not compared, since the two sides' inputs differ."
    try:
        before, after = (each.runner.answer(each.settings, LOAD_SECONDS)[1] for each in (base.bare, new.bare))
    except CannotRunError as error:
        return f"The outputs are not compared, since a runner failed: {error}."
    if not same_shapes(before, after):
        return "The outputs are not compared, since their shapes differ."
    return agreement(before, after, tolerance)
