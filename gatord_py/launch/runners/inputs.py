"""The values that a bare model is fed: seeded random ones, or the user's own.

A *sample* is one value for each of the model's inputs. Each input's array has the samples along a first axis.
"""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatord_py.errors import UsageError
from gatord_py.model.facts import shape_text
from gatord_py.sources.tflite.endpoints import Endpoint
from gatord_py.text import nearest, plural

Array = NDArray[Any]

RANDOM_SAMPLES = 4
MOST_SAMPLES = 256
_MOST_VALUES = 1 << 27  # of one input, over all its samples
_SEED = 0
_NUMBERS = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")
_UNNAMED = re.compile(r"arr_\d+")  # what `numpy.savez` calls an array that was given no name


def make_inputs(inputs: Sequence[Endpoint], files: Sequence[str] = (), shapes: Sequence[str] = ()) -> list[Array]:
    """`files` and `shapes` are the values of `--input` and `--input-shape`."""
    for each in inputs:
        if not _NUMBERS.fullmatch(each.dtype):
            raise UsageError(
                f"the model's input {each.name!r} is of the type {each.dtype}, and only numbers can be fed"
            )
    inputs = list(inputs)
    for place, text in _by_input(inputs, [_named(each) for each in shapes], "--input-shape").items():
        inputs[place] = _resized(inputs[place], text)
    arrays = _by_input(inputs, [named for each in files for named in _load(each)], "--input")
    own = {place: _converted(_as_samples(array, inputs[place]), inputs[place]) for place, array in arrays.items()}
    counts = {len(array) for array in own.values()}
    if len(counts) > 1:
        raise UsageError(f"the inputs must have as many samples each, but have {min(counts)} and {max(counts)}")
    count = counts.pop() if counts else RANDOM_SAMPLES
    return [own[place] if place in own else _random(each, place, count) for place, each in enumerate(inputs)]


def _named(text: str) -> tuple[str | None, str]:
    name, _, value = text.rpartition("=")
    return name or None, value


def _by_input(inputs: Sequence[Endpoint], values: Sequence[tuple[str | None, Any]], option: str) -> dict[int, Any]:
    """A value with no name goes to the first input that has none yet."""
    names = [each.name for each in inputs]
    placed: dict[int, Any] = {}
    for name, value in sorted(values, key=lambda pair: pair[0] is None):
        if name is not None and name not in names and len(names) == len(values) == 1:
            name = None  # there is nothing to confuse it with
        if name is not None and name not in names:
            raise UsageError(f"{option}: the model has no input {name!r}{nearest(name, names)}")
        free = [place for place, each in enumerate(names) if place not in placed and name in (None, each)]
        if not free:
            raise UsageError(
                f"{option} gives too much: the model has {plural(len(names), 'input')}, and each takes one"
            )
        placed[free[0]] = value
    return placed


def _resized(endpoint: Endpoint, text: str) -> Endpoint:
    sizes = re.split(r"\s*[x×, ]\s*", text.strip("()[], ").lower())
    if not all(size.isdecimal() and len(size) < 10 and int(size) for size in sizes):
        raise UsageError(f"{text!r} is not a shape, such as 1x224x224x3")
    shape = tuple(map(int, sizes))
    if not _fits(shape, endpoint):
        raise UsageError(
            f"the input {endpoint.name!r} is {described(endpoint)}, so it cannot be {shape_text([*shape])}"
        )
    return replace(endpoint, shape=shape, open_axes=())


def _fits(shape: Sequence[int], endpoint: Endpoint) -> bool:
    return len(shape) == len(endpoint.shape) and all(
        size == endpoint.shape[axis] or axis in endpoint.open_axes for axis, size in enumerate(shape)
    )


def described(endpoint: Endpoint) -> str:
    return "x".join("?" if axis in endpoint.open_axes else str(size) for axis, size in enumerate(endpoint.shape))


def _load(text: str) -> list[tuple[str | None, Array]]:
    name, file = (None, text) if Path(text).exists() else _named(text)
    try:
        loaded = np.load(Path(file).expanduser(), mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return [(name, loaded)]
        with loaded:
            if sum(each.file_size for each in loaded.zip.infolist()) > 8 * _MOST_VALUES:
                raise UsageError(f"{file} unpacks to more than 1 GiB, which is the limit")
            if not loaded.files:
                raise UsageError(f"{file} holds no array")
            return [
                (name or (None if _UNNAMED.fullmatch(key) else key), np.asarray(loaded[key])) for key in loaded.files
            ]
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror or error}") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{file} is not a whole .npy or .npz file of numbers, as `numpy.save` writes") from error


def _as_samples(array: Array, endpoint: Endpoint) -> Array:
    """One sample, with or without its batch of 1, or a stack of either."""
    readings = [array[np.newaxis], array, array[np.newaxis, np.newaxis]]
    if array.ndim and endpoint.shape[:1] == (1,):
        readings.insert(0, array[:, np.newaxis])
    samples = next((each for each in readings if each.ndim and _fits(each.shape[1:], endpoint)), None)
    if samples is None or not samples.size:
        raise UsageError(
            f"the input {endpoint.name!r} is {described(endpoint)}, and its array is {shape_text([*array.shape])}"
        )
    if len(samples) > MOST_SAMPLES:
        raise UsageError(f"the input {endpoint.name!r} has {len(samples):,} samples, and the limit is {MOST_SAMPLES}")
    _check_size(samples.size, endpoint)
    return samples


def _check_size(values: int, endpoint: Endpoint) -> None:
    if values > _MOST_VALUES:
        raise UsageError(f"the input {endpoint.name!r} would have {values:,} values, and the limit is {_MOST_VALUES:,}")


def _converted(array: Array, endpoint: Endpoint) -> Array:
    """For a quantised input, floats are real values and integers are already quantised."""
    dtype, what = np.dtype(endpoint.dtype), f"the input {endpoint.name!r} is {endpoint.dtype}, and its array"
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{what} is not of real numbers, but of {array.dtype}")
    if not np.isfinite(array).all():
        raise UsageError(f"{what} has values that are not finite")
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if array.dtype.kind == "f" and endpoint.scale:
            array = np.clip(np.round(array / endpoint.scale) + endpoint.zero_point, limits.min, limits.max)
        elif array.dtype.kind == "f" and (array % 1).any():
            raise UsageError(f"{what} has fractions")
        if int(array.min()) < limits.min or int(array.max()) > limits.max:
            cure = ". Save real values as floats, and they will be quantised" if endpoint.scale else ""
            raise UsageError(f"{what} has values from {array.min()} to {array.max()}{cure}")
    return np.ascontiguousarray(array, dtype)


def same_real_values(array: Array, source: Endpoint, endpoint: Endpoint) -> Array:
    """An array that was made for `source`, as another model's input takes it."""
    return _converted(
        (array.astype(np.float64) - source.zero_point) * source.scale if source.scale else array, endpoint
    )


def _random(endpoint: Endpoint, place: int, count: int) -> Array:
    shape, dtype = (count, *endpoint.shape), np.dtype(endpoint.dtype)
    _check_size(prod(shape), endpoint)
    # The old generator, whose values no release of NumPy may change.
    generator = np.random.RandomState(_SEED + place)
    if dtype.kind == "f":
        return generator.random_sample(shape).astype(dtype)
    if dtype.itemsize <= 2 and dtype.kind in "iu":
        return generator.randint(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)
    # Wide integers are indices as a rule, and only the smallest are sure to be in range.
    return generator.randint(0, 2, shape).astype(dtype)
