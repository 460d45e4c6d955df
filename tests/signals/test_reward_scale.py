import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signal_data import cut, episode

from mlagents_rcgvf.signals.reward_scale import RewardScale


def measure(*episodes, cuts=(), done=True, scale=None):
    scale = scale or RewardScale()
    for rewards in episodes:
        whole = episode(len(rewards), reward=np.float32(rewards), done_reached=done)
        scale.update(cut(whole, [point for point in cuts if point < len(whole)]))
    return scale


def create_varied_episodes(count, magnitude=1.0):
    return [[magnitude * (1 - index % 3 / 4)] for index in range(count)]


@pytest.mark.parametrize(
    "episodes, expected_scale, expected_weight",
    [
        ([], 1, 0),
        ([[0, 0], [0, 0]], 1, 0),
        ([[0, 0], [0, 5]], 5, 1),
        ([[-1] * 200] * 3, 100 * (1 - 0.99**200), 0),  # Only a step penalty, and no win yet.
        ([[-1] * 200, [-1] * 150], 100 * (1 - 0.99**200), 1),
        ([[0, -1], [0] * 50 + [-1]], 1, 1),  # Only dying is penalized, and later is better.
        ([[0] * 5000, [0] * 4999 + [1]], 1, 1),  # A win too late to show when discounted.
        ([[1], [0.95]], 1, 0.5),
        ([[0, 0]] * 9 + [[-1, 0]], 1, 1),  # A rare penalty counts in full.
    ],
)
def test_scale_and_extrinsic_weight(episodes, expected_scale, expected_weight):
    scale = measure(*episodes)
    assert scale.scale == pytest.approx(expected_scale, rel=1e-5)
    assert scale.extrinsic_weight == pytest.approx(expected_weight, rel=1e-5)


@pytest.mark.parametrize(
    "rewards, expected", [([0], 1), ([8], 2), ([-3], 3), ([8, -1], 2), ([8, -3], 3)]
)
def test_bonus_scale_is_the_largest_penalty_or_a_quarter_of_the_largest_reward(rewards, expected):
    assert measure(*([reward] for reward in rewards)).bonus_scale == expected


def test_an_endless_episode_counts_once_its_steps_differ():
    assert measure([-1] * 50, done=False).extrinsic_weight == 0
    assert measure([0] * 49 + [1], done=False).extrinsic_weight == 1


@pytest.mark.parametrize("outlier", [1000, -1000, 5])
def test_a_single_outlier_is_clipped_and_a_second_sets_the_scale(outlier):
    scale = measure(*create_varied_episodes(9), [outlier] + [0] * 200, cuts=[64, 128])
    assert scale.scale == 1
    assert scale.clip_outliers(np.float32([outlier, 1])).tolist() == [4 * np.sign(outlier), 1]
    assert measure([outlier], scale=scale).scale == abs(outlier)
    assert scale.clip_outliers(np.float32([outlier])) == outlier


@pytest.mark.parametrize("loss", [[0], [-0.001] * 20])
def test_one_win_among_equal_losses_sets_the_scale_permanently(loss):
    assert measure(*[loss] * 50, [100], *[loss] * 2000).scale == 100


def test_recurring_rare_wins_keep_the_scale_above_small_rewards():
    small = create_varied_episodes(200, 0.1)
    assert measure(*small, [5], *small, [5], *small, *small).scale == 5


def test_the_scale_follows_rewards_that_shrink_across_a_resume():
    resumed = RewardScale()
    resumed.load_state_dict(measure(*create_varied_episodes(300, 1000)).state_dict())
    assert measure(*create_varied_episodes(30), scale=resumed).scale == 1000
    assert measure(*create_varied_episodes(5), scale=resumed).scale == 1
    assert resumed.extrinsic_weight == 1


@given(
    st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=9), min_size=1, max_size=60),
    st.sampled_from([2.0**-7, 2.0**7]),
)
def test_the_scale_is_proportional_to_the_rewards(episodes, factor):
    episodes[0][0] = 1
    plain, scaled = measure(*episodes), measure(*(np.multiply(x, factor) for x in episodes))
    assert scaled.scale == pytest.approx(factor * plain.scale)
    assert scaled.extrinsic_weight == pytest.approx(plain.extrinsic_weight)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.sets(st.integers(1, 8)))
def test_cuts_do_not_change_the_scale(rewards, cuts):
    expected = max(
        sum(r * 0.99**age for age, r in enumerate(reversed(rewards[:n]))) for n in range(10)
    )
    assert measure([0], [0], rewards, cuts=cuts).scale == pytest.approx(expected)
