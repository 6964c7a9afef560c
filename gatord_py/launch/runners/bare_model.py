"""A model file with its inputs, and their places on a target."""

import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from gatord_py.analysis.tuning.agreement import Output
from gatord_py.capture.exchange.model_files import read_models
from gatord_py.launch.runners.inputs import Array, described, make_inputs
from gatord_py.launch.targets.target import Target
from gatord_py.model.facts import shape_text
from gatord_py.sources.tflite.endpoints import read_endpoints
from gatord_py.text import printable

PROBE_SECONDS = 30.0


class BareModel:
    def __init__(self, target: Target, path: Path, files: Sequence[str] = (), shapes: Sequence[str] = ()) -> None:
        self.target, self.path = target, path
        [self.graph] = read_models([path])
        self.inputs, self.outputs = read_endpoints(path)
        self.arrays = make_inputs(self.inputs, files, shapes)
        self.has_own_inputs = bool(files)
        self.inputs_from = self  # or the model that it shares them with
        self.samples = len(self.arrays[0]) if self.arrays else 1
        self.is_resized = any(
            array.shape[1:] != each.shape for array, each in zip(self.arrays, self.inputs, strict=True)
        )
        self.probe_timeout: Callable[[], float] = lambda: PROBE_SECONDS  # for asking a runner what it has
        self._has_own_sizes = bool(files or shapes)
        self._placed: dict[str, str] = {}

    @property
    def guessed_size(self) -> str | None:
        """A sentence, if a size other than the batch is open. A converter stores 1 there, which is seldom meant."""
        for each in () if self._has_own_sizes else self.inputs:
            if any(axis and each.shape[axis] == 1 for axis in each.open_axes):
                return printable(
                    f"The input {each.name!r} is {described(each)}, and is run as {shape_text([*each.shape])}. "
                    "Give its real size with --input-shape"
                )
        return None

    @cached_property
    def place(self) -> str:
        """Its path on the target."""
        if self.path.suffix == ".tflite":
            return self.target.put(self.path)
        # ExecuteNetwork goes by the ending.
        return self.put_made(f"{self.path.stem}.tflite", lambda path: path.symlink_to(self.path.absolute()))

    def put_made(self, name: str, make: Callable[[Path], object]) -> str:
        """Have `make` write a file, the first time that it is asked for, and return its path on the target."""
        if name not in self._placed:
            make(self._folder / name)
            self._placed[name] = self.target.put(self._folder / name)
        return self._placed[name]

    @cached_property
    def _folder(self) -> Path:
        return Path(self.target.until_exit(tempfile.TemporaryDirectory(prefix="gatord-py-")))

    def answers(self, samples: Sequence[Sequence[Array]]) -> list[Output]:
        """From each sample's outputs as a runner gave them."""
        return [
            Output.of(each.name, [sample[place] for sample in samples], each.shape, each.scale, each.zero_point)
            for place, each in enumerate(self.outputs)
        ]
