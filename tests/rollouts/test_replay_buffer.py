import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from replay_data import add_episode, create_segment

from mlagents_rcgvf.rollouts.replay_buffer import ReplayBuffer

episodes = st.lists(st.lists(st.integers(-2, 2), min_size=1, max_size=20), min_size=1, max_size=30)


def compute_sampled_share(buffer, ids, recent_share=0.0, elite_share=0.0):
    segments = buffer.sample(200_000, recent_share, elite_share, np.random.default_rng(0))
    assert sum(map(len, segments)) == pytest.approx(200_000, rel=0.01)
    return sum(len(s) for s in segments if s.id in ids) / sum(map(len, segments))


@given(episodes, st.integers(20, 100), st.integers(8000, 100_000))
def test_limits_and_totals_hold_through_wrap_around(episodes, max_steps, max_bytes):
    buffer = ReplayBuffer(max_steps, max_bytes)
    for rewards in episodes:
        add_episode(buffer, rewards, segment_length=8)
        stored = buffer.segments.values()
        assert buffer.step_count == sum(map(len, stored)) <= max_steps
        assert buffer.byte_count == sum(segment.size for segment in stored) <= max_bytes
        assert buffer.index["id"].tolist() == sorted(buffer.segments)


@given(st.lists(st.integers(-2, 2), min_size=1, max_size=40), st.integers(1, 9))
def test_outcome_is_the_discounted_return_from_the_segment_start(rewards, length):
    buffer = ReplayBuffer(np.inf, np.inf)
    add_episode(buffer, rewards, length)
    expected = [
        sum(reward * 0.99**k for k, reward in enumerate(rewards[start:]))
        for start in range(0, len(rewards), length)
    ]
    np.testing.assert_allclose(buffer.index["outcome"], expected, atol=1e-9)


@pytest.mark.parametrize(
    "loss, win, loss_is_interrupted",
    [
        ([0] * 64, [0] * 63 + [1], True),
        ([0] * 15 + [0.1], [0] * 63 + [1], False),  # A near exit with a small reward.
        ([-1] * 64, [-1] * 20, True),  # The goal only ends the step penalty.
    ],
)
def test_a_rare_win_survives_wrap_around_and_is_oversampled(loss, win, loss_is_interrupted):
    buffer = ReplayBuffer(2000, np.inf)
    win_ids = add_episode(buffer, win)
    for _ in range(500):
        last_ids = add_episode(buffer, loss, interrupted=loss_is_interrupted)
    assert {*win_ids, *last_ids} <= buffer.segments.keys() and win_ids[
        -1
    ] + 1 not in buffer.segments
    uniform = compute_sampled_share(buffer, win_ids)
    assert uniform == pytest.approx(len(win) / buffer.step_count, rel=0.05)
    assert compute_sampled_share(buffer, win_ids, elite_share=0.25) > 1.7 * uniform


def test_frequent_wins_do_not_stop_new_segments_from_being_kept():
    buffer = ReplayBuffer(1000, np.inf)
    for index in range(2000):
        add_episode(buffer, [0] * 9 + [index % 2 + 1 / (index + 1)])
    assert sum(id >= 1900 for id in buffer.segments) >= 70


def test_recent_segments_take_their_share():
    buffer = ReplayBuffer(np.inf, np.inf)
    ids = [id for _ in range(2000) for id in add_episode(buffer, [0] * 32)]
    expected = 0.5 * 128 / 2000 + 0.5 * (1 - np.exp(-1))  # 128 segments are 4,096 steps.
    assert compute_sampled_share(buffer, ids[-128:], 0.5) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("length", [1, 32])
def test_byte_count_is_not_below_the_allocated_memory(length):
    tracemalloc.start()
    buffer = ReplayBuffer(np.inf, np.inf)
    for _ in range(2000):
        buffer.add(create_segment(np.zeros(length)))
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.5 * buffer.byte_count < allocated < buffer.byte_count
