import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_rcgvf.core.episodic import EPISODIC_MEMORY_SIZE, compute_nearest_distances
from mlagents_rcgvf.core.temporal import MAX_SPAN, TemporalScaler

STEPS = np.arange(5001)


@given(st.integers(2, 30), st.integers(1, 29))
def test_nearest_earlier_is_the_least_distance_to_any_earlier_point(length, start):
    points, start = (
        np.random.default_rng(length).random((length, 5), np.float32),
        start % length or 1,
    )
    expected = [np.linalg.norm(points[:t] - points[t], axis=1).min() for t in range(start, length)]
    np.testing.assert_allclose(compute_nearest_distances(points, start), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "gap, distance", [(EPISODIC_MEMORY_SIZE, 0), (EPISODIC_MEMORY_SIZE + 1, 1)]
)
def test_an_endless_episode_forgets(gap, distance):
    points = np.zeros((gap + 1, 1), np.float32)
    points[[0, gap]] = 1
    assert compute_nearest_distances(points, gap).tolist() == [distance]


def scaled(*columns, step_rows=STEPS[:-1]):
    x, scaler = torch.tensor(np.float32(columns).T), TemporalScaler((len(columns),), True)
    scaler.observe(x, step_rows)
    scaler.refresh()
    return scaler(x).numpy().T


def test_what_changes_slowly_spans_more_whatever_its_unit_and_a_clock_spans_nothing():
    slow, fast, clock = scaled(0.001 * np.sin(STEPS / 10), 50 * np.sin(STEPS / 4), STEPS)
    assert slow.std() / fast.std() == pytest.approx(2.5, rel=0.05)
    assert abs(clock).max() < 1e-6


def test_constants_and_resting_targets_do_not_crowd_out_what_moves():
    place, target = np.sin(STEPS / 10), STEPS // 100 % 7
    within_episodes = STEPS[STEPS % 100 < 99][:-1]
    moving, resting, constant = scaled(place, target, 0.3 + 0 * STEPS, step_rows=within_episodes)
    assert resting.std() / moving.std() == pytest.approx(MAX_SPAN / 10, rel=0.05)
    assert moving.std() > 0.5 and abs(constant).max() < 1e-4


def test_noise_is_removed_but_not_a_rare_event_within_it():
    rng = np.random.default_rng(0)
    pixel = 0.05 * rng.standard_normal(len(STEPS)) + (STEPS == 77)
    pixel, bit = scaled(pixel, rng.integers(2, size=len(STEPS)))
    assert (pixel == 0).mean() > 0.95 and pixel[77] > 5 * np.delete(pixel, 77).max()
    assert not bit.any()
