import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scripted_game import Game
from trainers import build, play

from mlagents_rcgvf.trainers.common.distribution import ActionDistribution
from mlagents_rcgvf.trainers.common.noise import ActionNoise
from mlagents_rcgvf.trainers.ppo.entropy import EntropyController, compute_relative_entropy
from mlagents_rcgvf.trainers.ppo.trainer import FastPPOTrainer


@given(st.floats(0, 0.99), st.integers(0, 99))
def test_noise_is_standard_normal_and_correlated_within_an_agents_episode(correlation, seed):
    noise = ActionNoise(20_000, seed)
    a, b = noise.draw(["a", "b"], correlation)
    noise.remove_agents(["b"])
    next_b, next_a = noise.draw(["b", "a"], correlation)
    expected = np.eye(4)
    expected[0, 1] = expected[1, 0] = correlation
    np.testing.assert_allclose(np.cov([a, next_a, b, next_b]), expected, atol=0.05)


def test_samples_follow_the_policys_probabilities():
    game = Game(continuous=1, branches=[3])
    trainer, _ = build(FastPPOTrainer, game, 8, hyperparameters={"initial_std": 2})
    model, probabilities = trainer.policy.actor.action_model, torch.tensor([0.7, 0.25, 0.05])
    model._discrete_distribution.branches[0].bias.data = probabilities.log()
    with torch.no_grad():
        actions = ActionDistribution(model, torch.zeros(50_000, 16), None).sample(
            torch.randn(50_000, 4)
        )
    shares = actions.discrete[:, 0].bincount() / 50_000
    np.testing.assert_allclose(shares, probabilities, atol=0.01)
    assert actions.continuous.std() == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("step, low, high", [(0, 0.65, 1), (999_999, 0.2, 0.45)])
def test_correlated_noise_repeats_actions_until_it_has_faded(step, low, high):
    game = Game(branches=[3], length=999, limit=999)
    trainer, collector = build(FastPPOTrainer, game, 50, hyperparameters={"noise_correlation": 0.9})
    trainer._step = step
    repeats = [np.diff(rollout.discrete[:, 0]) == 0 for rollout in play(game, 102, collector)[0]]
    assert low < np.mean(repeats) < high


def test_relative_entropy_counts_only_allowed_actions():
    mask = torch.tensor([[False, False, True, True, False, False]] * 4)
    uniform, half_deterministic = torch.tensor([[0.5, 0.5]] * 4), torch.tensor([[0.5, 1.0]] * 4)
    assert compute_relative_entropy(uniform.log(), mask, [4, 2]) == pytest.approx(1)
    assert compute_relative_entropy(half_deterministic.log(), mask, [4, 2]) == pytest.approx(0.5)


@given(st.floats(0.2, 0.8))
def test_the_entropy_weight_settles_where_the_target_is_met(target):
    controller, entropy = EntropyController(), 1.0
    for _ in range(300):
        factor = controller.update(entropy, target)
        entropy += 0.2 * (factor / (1 + factor) - entropy)
    assert entropy == pytest.approx(target, abs=0.01)
