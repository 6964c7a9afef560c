"""The facts of model files: kept in a capture, and joined to its networks. The weights are never kept."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gatord_py.capture.exchange.file_kinds import Recording
from gatord_py.capture.format import plain_data
from gatord_py.errors import CaptureError, UsageError
from gatord_py.model import Model, Stream
from gatord_py.sources.tflite.graph import ModelGraph, begins_as_model
from gatord_py.sources.tflite.join import join


def read_models(paths: Sequence[Path]) -> list[ModelGraph]:
    if not paths:
        return []
    from gatord_py.sources.tflite.reader import read_model  # the tflite package takes a while to import

    return [read_model(Path(path)) for path in paths]


def recognises(head: bytes, path: Path) -> bool:
    return begins_as_model(head)


def refuse(path: Path) -> Model:
    """For a model that was given in place of a capture."""
    raise CaptureError(
        f"{path} is a model, not a capture. Profile it with `gatord-py run`, or two with `gatord-py compare --exec`"
    )


def _file_name(run: int) -> str:
    return f"models-{run}.json"


def keep_models(writer: Recording, run: int, graphs: Sequence[ModelGraph]) -> None:
    if graphs:
        writer.attach(_file_name(run), plain_data.to_json({"models": plain_data.dump(graphs, list[ModelGraph])}))
    else:  # a run that recorded nothing leaves its number to the next
        (writer.path / _file_name(run)).unlink(missing_ok=True)


def apply(model: Model, files: dict[str, bytes]) -> None:
    """Join the models that a capture keeps, each to the streams of its own run. One that does not fit is left out."""
    graphs: dict[bytes, list[ModelGraph]] = {}
    for stream in model.streams:
        name = _file_name(stream.info.run)
        if data := files.get(name):
            try:
                if data not in graphs:
                    graphs[data] = plain_data.load(
                        list[ModelGraph], plain_data.load(dict[str, Any], json.loads(data)).get("models")
                    )
                join([stream], graphs[data])
            except (ValueError, IndexError, RecursionError) as error:
                raise CaptureError(f"{name} is damaged: {error}") from error


def misfits(streams: Sequence[Stream], graphs: Sequence[ModelGraph]) -> list[str]:
    """Join the models, and say of each that fits no network why not."""
    reasons = join(streams, graphs)
    names = {graph.sha256: graph.name for graph in graphs}
    return [f"the model {names[sha256]} does not fit the capture: {reason}" for sha256, reason in reasons.items()]


def join_named(model: Model, models: Sequence[Path] = (), kernels: Sequence[Path] = ()) -> None:
    """For `--model FILE` and `--kernels FILE`. It is an error if one does not fit."""
    if kernels:
        from gatord_py.capture.exchange.builtin_files import join_files

        join_files(model, kernels)  # first, since the shapes that it may hold help to check a model
    if models and (problems := misfits(model.streams, read_models(models))):
        raise UsageError(problems[0])
