"""Confidence intervals and significance tests over seeds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

GRID_POINTS = 200
RESAMPLES = 2000
PERMUTATIONS = 20_000
ALPHA = 0.05


class Band(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    first_end: float  # The x at which the shortest curve ends.


def compute_interval(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the 95% percentile bootstrap interval of the mean over axis 0."""
    if len(samples) == 1:
        return samples[0], samples[0]
    result = stats.bootstrap(
        (samples,), np.mean, n_resamples=RESAMPLES, batch=100, method="percentile", random_state=0
    )
    return result.confidence_interval


def compute_band(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> Band:
    """Return the mean of (x, y) curves, from the latest start to the latest end.

    A curve that ends early keeps its last value. Dropping it would leave only the slow seeds
    in the mean once the fast ones have been stopped at the target.
    """
    ends = [x[-1] for x, _ in curves]
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[grid >= max(x[0] for x, _ in curves)]
    if len(grid) > GRID_POINTS:
        grid = np.linspace(grid[0], grid[-1], GRID_POINTS)
    samples = np.array([np.interp(grid, x, y) for x, y in curves])
    return Band(grid, samples.mean(0), *compute_interval(samples), min(ends))


def compute_p_value(a: Sequence[Any], b: Sequence[Any]) -> float:
    """Run a two-sided rank-sum permutation test. Values need only an order, so may be infinite."""
    order = {value: index for index, value in enumerate(sorted({*a, *b}))}
    ranks = stats.rankdata([order[value] for value in (*a, *b)]) - (len(a) + len(b) + 1) / 2
    return stats.permutation_test(
        (ranks[: len(a)], ranks[len(a) :]),
        lambda first, _, axis: abs(first.sum(axis)),
        vectorized=True,
        n_resamples=PERMUTATIONS,
        alternative="greater",
        random_state=0,
    ).pvalue


def compute_alpha(variant_count: int) -> float:
    """Return ALPHA, Bonferroni-corrected for all pairs, as the best variant is chosen post hoc."""
    return ALPHA / max(math.comb(variant_count, 2), 1)


def can_be_significant(count_a: int, count_b: int, alpha: float) -> bool:
    """Return whether the smallest p-value for samples of these sizes is below `alpha`."""
    return min(count_a, count_b) > 1 and 2 / math.comb(count_a + count_b, count_a) < alpha


def count_required_seeds(alpha: float) -> int:
    return next(n for n in range(2, 100) if can_be_significant(n, n, alpha))
