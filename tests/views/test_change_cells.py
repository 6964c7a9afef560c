from types import SimpleNamespace

import pytest

from gatord_py.views.documents.verdicts import change_cells


@pytest.mark.parametrize(
    ("change", "low", "high", "cells"),
    [
        (-0.107, -0.2, 0.01, ["-10.7%", "-20.0% to +1.0%"]),
        (-0.2, -0.5, 11, ["-20.0%", "-50.0% to +1,100%"]),
        (20, 19, 5000, ["+2,000%", "+1,900% to >+99,900%"]),
    ],
)
def test_a_change_is_always_a_percentage(change, low, high, cells):
    row = SimpleNamespace(label="x", verdict="same", base_ns=1, new_ns=1, change=change, low=low, high=high)
    assert change_cells(row)[4:] == cells
