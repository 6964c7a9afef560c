"""Ranks found in two passes are those of a plain sort."""

import numpy as np
import pytest

from gatord_py.analysis.report.figures import ranks


@pytest.mark.parametrize("keys", [1, 7, 5000])
@pytest.mark.parametrize("greatest", [1, 3, 1000, 1 << 34])
def test_ranks_equal_those_of_a_sort(monkeypatch, keys, greatest):
    monkeypatch.setattr(ranks, "_MOST_UNMERGED", 100)
    random = np.random.default_rng(keys)
    owners, values = random.integers(-1, keys, 9000), random.integers(0, greatest, 9000)

    def pieces():
        return zip(np.split(owners, 9), np.split(values, 9), strict=True)

    found = ranks.ranked_by_key(pieces, keys + 1, lambda count: [0, count // 2, count - 1])
    for key, each in enumerate(found):
        own = sorted(values[owners == key].tolist())
        assert each == (len(own), sum(own), [own[0], own[len(own) // 2], own[-1]] if own else [])
