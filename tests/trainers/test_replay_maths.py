"""The values that `replay_ac` computes, against direct computations."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.action_model import ActionModel
from mlagents_envs.base_env import ActionSpec

from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.trainers.common.distribution import ActionDistribution
from mlagents_rcgvf.trainers.common.role_stats import split_stats_by_role
from mlagents_rcgvf.trainers.replay.action_features import ActionFeatures
from mlagents_rcgvf.trainers.replay.losses import compute_actor_loss
from mlagents_rcgvf.trainers.replay.networks import Critic, Encoding
from mlagents_rcgvf.trainers.replay.return_shift import ReturnShiftDetector
from mlagents_rcgvf.trainers.replay.roles import RoleTable
from mlagents_rcgvf.trainers.replay.targets import compute_segment_returns
from mlagents_rcgvf.trainers.replay.temperature import TemperatureController

HYBRID = ActionSpec(2, (3, 2))


@given(
    st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=5), st.floats(0, 1)
)
def test_returns_stop_at_termination_and_bootstrap_at_truncation_and_cuts(segments, gamma):
    lengths, terminal = map(np.array, zip(*segments))
    layout, rng = Layout(lengths), np.random.default_rng(0)
    rewards, values, traces = rng.random((3, layout.num_rows), np.float32)
    expected = []
    for first, last, is_terminal in zip(layout.first_rows, layout.last_rows, terminal):
        returns = [rewards[last - 1] + gamma * values[last] * (not is_terminal)]
        for row in reversed(range(first, last - 1)):
            trace = traces[row + 1]
            returns.append(
                rewards[row] + gamma * ((1 - trace) * values[row + 1] + trace * returns[-1])
            )
        expected += reversed(returns)
    r_t, v, trace = map(torch.tensor, (rewards[layout.step_rows], values, traces))
    actual = compute_segment_returns(layout, terminal, r_t, v, gamma, trace)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_expected_features_equal_the_mean_over_sampled_actions():
    torch.manual_seed(0)
    model, features = ActionModel(4, HYBRID), ActionFeatures(HYBRID)
    mask = torch.tensor([False, True, False, False, False]).expand(100_000, 5)
    with torch.no_grad():
        policy = ActionDistribution(model, 5 * torch.randn(4).expand(100_000, 4), mask)
        actions = policy.sample(torch.randn(100_000, 7))
        sampled = features.encode(actions.continuous, actions.discrete).mean(0)
        torch.testing.assert_close(
            features.compute_expectation(policy)[0], sampled, atol=0.02, rtol=0
        )
    assert sampled[1] == pytest.approx(-1 / 3, abs=1e-3) and sampled[5:].abs().max() > 0.1


def test_features_have_zero_mean_and_the_stated_variance_under_uniform_actions():
    torch.manual_seed(0)
    features = ActionFeatures(HYBRID)
    discrete = torch.stack([torch.randint(n, (200_000,)) for n in (3, 2)], 1)
    encoded = features.encode(6 * torch.rand(200_000, 2) - 3, discrete)
    weights = torch.randn(features.size)
    assert encoded.mean(0).abs().max() < 0.01
    assert (features.compute_variance(weights) / (encoded @ weights).var() - 1).abs() < 0.02


def fit_actor(spec, advantages, temperature=0.5, imitation=None, initial_logits=None):
    torch.manual_seed(0)
    model, features = ActionModel(1, spec), ActionFeatures(spec)
    if initial_logits:
        model._discrete_distribution.branches[0].bias.data = torch.tensor(initial_logits)
    optimizer = torch.optim.Adam(model.parameters(), 0.1, (0.5, 0.9))
    for step in range(500):
        optimizer.param_groups[0]["lr"] = 0.1 * min(1, (500 - step) / 100)
        policy = ActionDistribution(model, torch.zeros(1, 1), None)
        optimizer.zero_grad()
        compute_actor_loss(policy, features, advantages[None], temperature, imitation).backward()
        optimizer.step()
    return policy


@pytest.mark.parametrize("initial_logits", [None, [30.0, 0.0, 0.0]])
def test_discrete_actor_converges_to_the_softmax_of_its_advantages(initial_logits):
    advantages = torch.tensor([0.0, 1.0, 0.5])
    policy = fit_actor(ActionSpec(0, (3,)), advantages, initial_logits=initial_logits)
    torch.testing.assert_close(policy.probs[0][0], (advantages / 0.5).softmax(0), atol=0.01, rtol=0)


def test_gaussian_mean_converges_to_the_best_action_or_an_imitated_one():
    spec = ActionSpec(1, ())
    grid = torch.linspace(-3, 3, 101)[:, None]
    encoded = ActionFeatures(spec).encode(grid, torch.zeros(101, 0, dtype=torch.long))
    values = -((grid / 3 - 0.123) ** 2)
    weights = torch.linalg.lstsq(encoded - encoded.mean(0), values - values.mean()).solution[:, 0]
    assert fit_actor(spec, weights).normal.mean.item() / 3 == pytest.approx(0.123, abs=0.015)
    imitation = torch.ones(1), torch.tensor([[-1.5]]), torch.zeros(1, 0)
    assert fit_actor(spec, 0 * weights, imitation=imitation).normal.mean.item() == pytest.approx(
        -1.5, abs=0.02
    )


@given(st.floats(0.1, 0.9))
def test_temperature_settles_at_the_target_entropy_of_the_allowed_options(target):
    controller, advantages = TemperatureController([target]), torch.tensor([[0.0, 1.0, 0.0]])
    for _ in range(300):
        logits = (advantages / controller[0]).masked_fill(
            torch.tensor([[False, False, True]]), -1e8
        )
        policy = SimpleNamespace(logits=[logits], probs=[logits.softmax(1)], MASKED_LOGIT=-1e8)
        controller.update(0, policy)
    assert torch.special.entr(policy.probs[0]).sum() / np.log(2) == pytest.approx(target, abs=0.01)


def test_a_new_reward_scale_preserves_values_unless_it_is_far_smaller():
    critic = Critic(3, 4, NetworkSettings(hidden_units=8))
    for parameter in critic.heads.parameters():
        torch.nn.init.normal_(parameter)
    inputs = Encoding(torch.randn(5, 3), None), torch.zeros(1, 0), None
    before, _ = critic(*inputs)
    for scale, factor in (4.0, 0.25), (2.0, 0.5), (0.002, 0.5):
        critic.set_reward_scale(scale)
        torch.testing.assert_close(critic(*inputs)[0], before * torch.tensor([factor, 1])[:, None])


def test_explorer_share_is_a_share_of_episodes_and_teammates_share_a_role():
    table, shares, takeover_steps = RoleTable(0.3, seed=0), [], set()
    agents, groups = ["solo", "a", "b"], [0, 7, 7]
    for _ in range(1000):
        is_explorer, explorer_acts = np.array(
            [table.advance(agents, groups, 0) for _ in range(10)]
        ).swapaxes(0, 1)
        table.end_episodes(agents)
        assert (is_explorer == is_explorer[0]).all() and (explorer_acts <= is_explorer).all()
        assert (is_explorer[:, 1] == is_explorer[:, 2]).all() and (
            explorer_acts[:, 1] == explorer_acts[:, 2]
        ).all()
        assert (np.diff(explorer_acts.astype(int), axis=0) >= 0).all()
        shares.append(is_explorer[0])
        takeover_steps.add(explorer_acts[:, 0].argmax())
    assert np.mean(shares, 0) == pytest.approx([0.3] * 3, abs=0.04)
    assert takeover_steps == set(range(10)) and not table.roles


@pytest.mark.parametrize(
    "values, groups, is_explorer, expected",
    [
        ([1, 0], [0, 0], [True, False], {"Explorer/Success": [1], "Game/Success": [0]}),
        ([1, 0], [5, 5, 6], [False, False, True], {"Game/Success": [1], "Explorer/Success": [0]}),
        ([1], [0, 0], [True, True], {"Explorer/Success": [1]}),
        ([1], [0, 0], [True, False], {}),
    ],
)
def test_statistics_follow_the_role_of_the_episode_that_ended(
    values, groups, is_explorer, expected
):
    stats = {"Game/Success": values, "Game/Speed": [7] * 9}
    assert split_stats_by_role(stats, groups, is_explorer) == expected | {"Game/Speed": [7] * 9}


@pytest.mark.parametrize(
    "before, after, step_count, expected",
    [(0.9, 0.1, 10, True), (0.9, 0.85, 10, False), (0.2, 0.9, 10, False), (0.9, 0.1, 100, False)],
)
def test_only_a_large_drop_in_a_fair_sample_is_a_return_shift(before, after, step_count, expected):
    rng, detector = np.random.default_rng(0), ReturnShiftDetector()
    detector.load_state_dict([float(rng.random() < before) for _ in range(200)])
    detections = []
    for _ in range(200):
        detector.add_steps(step_count)
        detections.append(detector.add_episode(float(rng.random() < after), 10))
    assert sum(detections) == expected
