"""What a bare model is fed."""

from pathlib import Path

import numpy as np
import pytest

from gatord_py.errors import UsageError
from gatord_py.launch.runners.inputs import make_inputs, same_real_values
from gatord_py.sources.tflite.endpoints import Endpoint

IMAGE = Endpoint("image", (1, 2, 2, 1), "float32")
QUANTISED = Endpoint("image", (1, 2, 2, 1), "int8", scale=0.5, zero_point=-10)
OPEN = Endpoint("sound", (1, 1), "float32", open_axes=(0, 1))
VALUES = np.array([0.0, 1, 2, 100])


def saved(array, name="in.npy"):
    np.save(name, array)
    return name


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("float32", 0, 1), ("int8", -128, 127), ("uint8", 0, 255), ("int64", 0, 1), ("bool", 0, 1)],
)
def test_random_values_fill_the_range_of_their_type_and_never_change(dtype, low, high):
    [array], [again] = (make_inputs([Endpoint("x", (1, 5000), dtype)]) for _ in range(2))
    assert (array.dtype, array.shape) == (dtype, (4, 1, 5000)) and np.array_equal(array, again)
    assert (float(array.min()), float(array.max())) == pytest.approx((low, high), abs=0.01)


@pytest.mark.parametrize(
    "array",
    [
        VALUES.reshape(1, 2, 2, 1),
        VALUES.reshape(2, 2, 1),
        VALUES.reshape(1, 1, 2, 2, 1),
        VALUES.reshape(1, 2, 2, 1).astype(">f2"),
        VALUES.reshape(1, 2, 2, 1).astype("uint8"),
        np.asfortranarray(VALUES.reshape(1, 2, 2, 1)),
    ],
)
def test_an_array_is_the_same_however_it_was_saved(array):
    np.savez("named.npz", image=array)
    np.savez_compressed("unnamed.npz", array)
    for file in (saved(array), "image=in.npy", saved(array, "a=b.npy"), "named.npz", "unnamed.npz"):
        [fed] = make_inputs([IMAGE], [file])
        assert (fed.shape, fed.tobytes()) == ((1, 1, 2, 2, 1), VALUES.astype("float32").tobytes())


def test_a_stack_is_several_samples_and_an_input_without_a_file_is_random():
    image, sound = make_inputs([IMAGE, OPEN], [saved(np.zeros((3, 2, 2, 1)))], ["sound=1x16"])
    assert (image.shape, sound.shape) == ((3, 1, 2, 2, 1), (3, 1, 16)) and sound.all()


def test_an_array_chooses_an_open_size_and_a_shape_makes_its_stack_a_batch():
    file = saved(np.zeros((3, 40)))
    assert make_inputs([OPEN], [file])[0].shape == (3, 1, 40)
    assert make_inputs([OPEN], [file], ["3, 40"])[0].shape == (1, 3, 40)


def test_real_values_are_quantised_and_come_back():
    [fed] = make_inputs([QUANTISED], [saved(VALUES.reshape(2, 2, 1))])
    assert fed.ravel().tolist() == [-10, -8, -6, 127]
    assert same_real_values(fed, QUANTISED, IMAGE).ravel().tolist() == [0, 1, 2, 68.5]


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (np.zeros((1, 1, 2, 2)), "is 1x2x2x1, and its array is 1x1x2x2"),
        (np.zeros((0, 2, 2, 1)), "its array is 0x2x2x1"),
        (np.full((2, 2, 1), 200, "uint8"), "values from 200 to 200. Save real values as floats"),
        (np.full((2, 2, 1), np.nan), "not finite"),
        (np.full((2, 2, 1), "a"), "not of real numbers"),
        (np.array([{}]), "not a whole .npy"),
        (np.zeros((300, 2, 2, 1)), "300 samples, and the limit is 256"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(array, said):
    with pytest.raises(UsageError, match=said):
        make_inputs([QUANTISED], [saved(array)])


@pytest.mark.parametrize(
    ("files", "shapes", "said"),
    [
        (["gone.npy"], [], "cannot read gone.npy"),
        (["text.npy"], [], "not a whole .npy"),
        (["cut.npy"], [], "not a whole .npy"),
        (["imgae=in.npy"], [], "no input 'imgae'; did you mean 'image'"),
        (["in.npy"] * 3, [], "the model has 2 inputs"),
        ([], ["2x2x2x1"], "is 1x2x2x1, so it cannot be 2x2x2x1"),
        ([], ["sound=-1x4"], "is not a shape"),
        ([], ["sound=99999x99999"], "the limit is"),
    ],
)
def test_what_cannot_be_used_is_named(files, shapes, said):
    Path("text.npy").write_text("1, 2, 3")
    Path("cut.npy").write_bytes(Path(saved(np.zeros((2, 2, 1)))).read_bytes()[:-8])
    with pytest.raises(UsageError, match=said):
        make_inputs([IMAGE, OPEN], files, shapes)
