"""Whether two ways of running a model give the same answers."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import UsageError
from gatord_py.frozen import frozen
from gatord_py.units import parse_share

_DEFAULT_SHARE = 0.02
# Integer kernels round differently from one library to the next, and the differences add up over the layers.
_DEFAULT_SHARE_QUANTISED = 0.1
_DEFAULT_STEPS = 2
_LARGEST_FLOAT16 = 65504


@frozen
class Output:
    """One output of a model, for each sample, in real values."""

    name: str
    samples: Sequence[NDArray[np.float64]]
    step: float = 0  # between two quantised values
    rounding: float = 0  # the most that its runner may have lost in writing a value

    @classmethod
    def of(
        cls, name: str, samples: Sequence[NDArray[Any]], shape: Sequence[int], scale: float, zero_point: int
    ) -> "Output":
        """Some runners give flat values, which take the shape that the model file gives."""
        real = [
            (each.astype(np.float64) - zero_point) * scale if scale else each.astype(np.float64) for each in samples
        ]
        return cls(name, [each.reshape(shape) if each.size == prod(shape) else each for each in real], scale)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [each.shape for each in self.samples]

    @property
    def is_scores(self) -> bool:
        """Whether it is one row of numbers, as a classifier gives."""
        return all(each.ndim and 1 < each.shape[-1] == each.size for each in self.samples)

    @property
    def is_probabilities(self) -> bool:
        return all(((each >= 0) & (each <= 1)).all() for each in self.samples)

    @property
    def magnitude(self) -> float:
        return max(float(np.abs(each[np.isfinite(each)]).max(initial=0)) for each in self.samples)


@frozen
class Tolerance:
    """With neither field, a default that suits each output's type."""

    share: float | None = None  # of the largest value in the reference's output
    absolute: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Tolerance":
        if text.strip().endswith("%"):
            return cls(share=parse_share(text))
        try:
            if 0 <= (number := float(text)) < float("inf"):
                return cls(absolute=number)
        except ValueError:
            pass
        raise UsageError(f"{text!r} is not a tolerance: a percentage such as 2%, or a number such as 0.001")

    def of(self, reference: Output, other: Output) -> float:
        if self.absolute is not None:
            return self.absolute
        if self.share is not None:
            return self.share * reference.magnitude
        if step := max(reference.step, other.step):
            return max(_DEFAULT_SHARE_QUANTISED * reference.magnitude, _DEFAULT_STEPS * step)
        return max(_DEFAULT_SHARE * reference.magnitude, reference.rounding, other.rounding)


@frozen
class Agreement:
    agree: bool
    largest_error: float | None  # None if the shapes differ, or only one side has a NaN or an infinity
    tolerance: float  # for the output that is named
    output: str  # the one that is furthest past its tolerance, or nearest to it
    samples: int
    top_class_agrees: bool | None = None  # in every sample; None if it is no classifier


def same_shapes(reference: Sequence[Output], other: Sequence[Output]) -> bool:
    return [each.shapes for each in reference] == [each.shapes for each in other]


def agreement(reference: Sequence[Output], other: Sequence[Output], tolerance: Tolerance) -> Agreement:
    if not reference:
        return Agreement(True, 0.0, 0.0, "", 0)
    samples = len(reference[0].samples)
    if not same_shapes(reference, other):
        return Agreement(False, None, 0.0, reference[0].name, samples)
    pairs = list(zip(reference, other, strict=True))
    judged = [(_largest_error(ours, theirs), tolerance.of(ours, theirs), ours.name) for ours, theirs in pairs]
    error, limit, name = max(judged, key=lambda each: (each[0] > each[1], each[0]))
    # Beside other outputs, a row that is not of probabilities is more likely to be of boxes or landmarks.
    scores = [pair for pair in pairs if pair[0].is_scores and (len(pairs) == 1 or pair[0].is_probabilities)]
    tops = [_top_class_agrees(ours, theirs) for ours, theirs in scores]
    return Agreement(
        error <= limit, error if np.isfinite(error) else None, limit, name, samples, all(tops) if tops else None
    )


def _largest_error(reference: Output, other: Output) -> float:
    largest = 0.0
    for ours, theirs in zip(reference.samples, other.samples, strict=True):
        differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        errors = np.nan_to_num(np.abs(ours[differs] - theirs[differs]), nan=np.inf, posinf=np.inf)
        largest = max(largest, float(errors.max(initial=0)))
    return largest


def _top_class_agrees(reference: Output, other: Output) -> bool:
    """Either of two classes that tie in the reference will do."""
    pairs = zip(reference.samples, other.samples, strict=True)
    return all(ours.flat[theirs.argmax()] == ours.max() for ours, theirs in pairs)


def float16_had_no_effect(without: Sequence[Output], with_it: Sequence[Output]) -> bool:
    """Whether no value changed at all, although float16 could not have held some of them."""
    if not agreement(without, with_it, Tolerance(absolute=0)).agree:
        return False
    floats = [sample for each in without if not each.step for sample in each.samples]
    fractions = [each[(np.abs(each) < _LARGEST_FLOAT16) & (each != np.round(each))] for each in floats]
    return any((each.astype(np.float16) != each).any() for each in fractions)


def says_little(reference: Sequence[Output]) -> bool:
    """Whether different inputs all gave one answer, as when random values saturate a model."""
    return all(
        len(output.samples) > 1 and all(np.array_equal(each, output.samples[0]) for each in output.samples)
        for output in reference
    )
