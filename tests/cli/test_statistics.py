import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_rcgvf.cli.report import statistics

costs = st.lists(st.sampled_from([1, 2, 3, 4, math.inf]), min_size=2, max_size=4)


def test_interval_matches_exhaustive_resampling():
    values = [0.0, 1.0, 3.0, 4.0, 10.0]
    means = [sum(selection) / 5 for selection in itertools.product(values, repeat=5)]
    low, high = statistics.compute_interval(np.array(values))
    assert [low, high] == pytest.approx(np.percentile(means, [2.5, 97.5]), abs=0.25)


@given(costs, costs)
def test_p_value_matches_exhaustive_permutation(a, b):
    def compute_imbalance(first, second):
        return abs(sum((x < y) - (x > y) for x in first for y in second))

    pool = a + b
    imbalances = [
        compute_imbalance(
            [pool[i] for i in selection], [x for i, x in enumerate(pool) if i not in selection]
        )
        for selection in itertools.combinations(range(len(pool)), len(a))
    ]
    assert statistics.compute_p_value(a, b) == pytest.approx(
        np.mean(np.array(imbalances) >= compute_imbalance(a, b))
    )


def test_required_seed_counts():
    # Complete separation has p = 2/20 with three seeds each, 2/70 with four and 2/252 with five.
    counts = [statistics.count_required_seeds(statistics.compute_alpha(n)) for n in (2, 3, 4, 5)]
    assert counts == [4, 5, 5, 6]


def test_a_curve_that_ends_early_keeps_its_last_value():
    fast, slow = ([1, 2], [0, 8]), ([1, 3, 4], [0, 2, 4])
    band = statistics.compute_band([tuple(map(np.array, curve)) for curve in (fast, slow)])
    assert band.x.tolist() == [1, 2, 3, 4]
    assert band.mean.tolist() == [0, 4.5, 5, 6]
    assert (band.low.tolist(), band.high.tolist()) == ([0, 1, 2, 4], [0, 8, 8, 8])
    assert band.first_end == 2
