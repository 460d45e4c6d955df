"""fast_ppo against stock ppo, on the same experience."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mlagents.trainers.buffer import BufferKey, RewardSignalUtil
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.stats import StatsReporter
from scripted_game import Game
from trainers import HYBRID, build, play

from mlagents_rcgvf.rollouts import trajectories
from mlagents_rcgvf.rollouts.tensors import to_float
from mlagents_rcgvf.trainers.common.agent_buffers import AgentBuffers
from mlagents_rcgvf.trainers.ppo.targets import compute_critic_values
from mlagents_rcgvf.trainers.ppo.trainer import FastPPOTrainer


@given(
    st.integers(1, 9),
    st.lists(st.integers(1, 3), min_size=1, max_size=3),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_the_collector_gathers_what_stock_gathers(horizon, periods, new_ids, groups, lone_endings):
    game = Game(
        sensors=["grid"],
        continuous=1,
        periods=periods,
        new_ids=new_ids,
        groups=groups,
        lone_endings=lone_endings,
        mortal=True,
        limit=7,
    )
    (_, collector), (_, stock) = (
        build(c, game, horizon, signals=["extrinsic"]) for c in (FastPPOTrainer, PPOTrainer)
    )
    rollouts, stock_trajectories = play(game, 30, collector, stock)
    segments = list(map(trajectories.to_segment, stock_trajectories))
    assert len(rollouts) == len(segments) > 3
    for rollout, segment, trajectory in zip(rollouts, segments, stock_trajectories):
        assert (to_float(torch.tensor(rollout.obs[0])).numpy() == segment.obs[0]).all()
        for name in ("continuous", "discrete", "reward", "done_reached", "interrupted"):
            assert np.array_equal(getattr(rollout, name), getattr(segment, name)), name
        assert rollout.steps[-1].group_reward == trajectory.steps[-1].group_reward
        if segment.done_reached:
            assert rollout.all_group_dones_reached == trajectory.all_group_dones_reached

    def episodes(each):
        ids = [id(segment.episode) for segment in each]
        return [ids.index(one) for one in ids]

    assert episodes(rollouts) == episodes(segments)
    StatsReporter.stats_dict.clear()


def test_a_stock_agent_starts_a_new_history_after_a_reset_that_sends_no_done():
    game = Game(agents=1, length=99, limit=99)
    (_, collector), (_, stock) = (build(c, game, 2) for c in (FastPPOTrainer, PPOTrainer))
    before = list(map(trajectories.to_segment, play(game, 5, collector, stock)[1]))
    stock.end_episode()
    after = list(map(trajectories.to_segment, play(game, 3, collector, stock)[1]))
    assert before[0].episode is before[1].episode is not after[0].episode


@pytest.mark.parametrize("shared_critic", [False, True])
@pytest.mark.parametrize(
    "options", [HYBRID, {"sensors": ["buffer", "goal"], "continuous": 1, "branches": []}]
)
def test_targets_losses_gradients_and_steps_equal_stocks(options, shared_critic, monkeypatch):
    monkeypatch.setattr(
        "mlagents_rcgvf.trainers.ppo.optimizer.MAX_SLICE_VALUES", 50_000
    )  # Cameras: 3.
    game = Game(**options)
    settings = {"hyperparameters": {"shared_critic": shared_critic, "buffer_size": 999}}
    (fast, collector), (ppo, stock) = (
        build(c, game, 5, **settings) for c in (FastPPOTrainer, PPOTrainer)
    )
    rollouts, stock_trajectories = play(game, 30, collector, stock)
    for rollout, trajectory in zip(rollouts, stock_trajectories):
        ppo._process_trajectory(trajectory)
        fast._process_trajectory(rollout)
        fast._evaluate_pending()
    samples, buffer = fast._buffer.pop_samples(), ppo.update_buffer
    columns, rows = samples.columns, samples.windows[:, 0]
    np.testing.assert_allclose(columns.advantages[rows], buffer[BufferKey.ADVANTAGES], atol=1e-4)
    for i, name in enumerate(["extrinsic", "rnd"]):
        np.testing.assert_allclose(
            columns.returns[rows, i], buffer[RewardSignalUtil.returns_key(name)], atol=1e-4
        )

    def weights(trainer):
        return trainer.optimizer.optimizer.param_groups[0]["params"]

    optimizer, everything = fast.optimizer, [np.arange(len(rows))]
    optimizer.advance_schedules(samples)
    unstable = {}
    for step in range(3):  # Later steps have moved the ratios away from 1.
        expected = ppo.optimizer.update(buffer, len(rows))
        (stats,) = optimizer.optimize_actor(samples, everything)
        if not shared_critic:
            stats |= optimizer.optimize_critic(samples, everything)[0]
        for tag in ("Losses/Policy Loss", "Losses/Value Loss"):
            assert stats[tag] == pytest.approx(expected[tag], rel=1e-3), step
        for actual, reference in zip(weights(fast), weights(ppo), strict=True):
            if reference.grad is not None:
                np.testing.assert_allclose(actual.grad, reference.grad, rtol=1e-2, atol=1e-4)
                # Adam amplifies the rounding error of a gradient that is nearly zero.
                unstable[actual] = unstable.get(actual, False) | (reference.grad.abs() < 1e-6)
                assert ((actual - reference).abs() * ~unstable[actual]).max() < 2e-5


def run_update(**hyperparameters):
    """One update on a scripted game: the trainer, its advantages, and the signals' summed ones."""
    game = Game()
    signals = {"extrinsic": {"gamma": 0}, "rnd": {"gamma": 0}}
    fast, collector = build(
        FastPPOTrainer, game, 5, signals=signals, hyperparameters=hyperparameters
    )
    for rollout in play(game, 40, collector)[0]:
        fast._process_trajectory(rollout)
    assert fast._is_ready_update()
    samples = fast._buffer.pop_samples()
    columns, rows = samples.columns, samples.windows[:, 0]
    values, _ = compute_critic_values(
        fast.optimizer.critic, columns.transitions.select_observations(torch.tensor(rows))
    )
    summed = (columns.returns[rows] - values).sum(1).detach()
    fast._buffer.pop_samples = lambda: samples
    fast._update_policy()
    fast.wait_for_update()
    return fast, columns.advantages[rows], summed


def test_advantages_are_standardized_or_else_those_of_the_summed_reward():
    _, advantages, summed = run_update()
    np.testing.assert_allclose(
        advantages, (summed - summed.mean()) / summed.std(correction=0), atol=1e-4
    )
    _, advantages, summed = run_update(normalize_advantages=False)
    np.testing.assert_allclose(advantages, summed, atol=1e-5)


def test_max_grad_norm_clips_the_gradient_of_each_network():
    def norms(fast):
        gradients = (
            [p.grad.flatten() for p in network.parameters() if p.grad is not None]
            for network in (fast.policy.actor, fast.optimizer.critic)
        )
        return [float(torch.cat(each).norm()) for each in gradients]

    assert min(norms(run_update()[0])) > 0.02
    assert norms(run_update(max_grad_norm=0.01)[0]) == pytest.approx([0.01, 0.01], rel=1e-3)


@pytest.mark.parametrize("clip, loss", [(0, 0.25), (0.2, 0.64), (0.6, 0.25)])
def test_value_clip_counts_only_so_much_of_a_move_towards_the_return(clip, loss):
    game, settings = Game(), {"value_clip": clip}
    fast, collector = build(
        FastPPOTrainer, game, 5, signals=["extrinsic"], hyperparameters=settings
    )
    for rollout in play(game, 40, collector)[0]:
        fast._process_trajectory(rollout)
    fast._evaluate_pending()
    samples = fast._buffer.pop_samples()
    columns, window_indices = samples.columns, np.arange(len(samples.windows))
    columns.returns.copy_(columns.values + 1)
    fast.optimizer.critic.value_heads.value_heads["extrinsic"].bias.data += 0.5
    _, stats = fast.optimizer.compute_critic_loss(samples, window_indices)
    assert stats["Losses/Value Loss"] == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("shared_critic", [False, True])
def test_each_agent_has_its_own_memories(shared_critic):
    game = Game(length=6, limit=20, periods=[1, 2])
    memory = {"memory": {"sequence_length": 3, "memory_size": 8}}
    settings = {"network_settings": memory, "hyperparameters": {"shared_critic": shared_critic}}
    fast, collector = build(
        FastPPOTrainer, game, 7, signals={"extrinsic": {"gamma": 0}}, **settings
    )
    (rollouts,) = play(game, 60, collector)
    for rollout in rollouts:
        fast._process_trajectory(rollout)
    fast._evaluate_pending()
    samples = fast._buffer.pop_samples()
    columns, window_indices = samples.columns, np.arange(len(samples.windows))

    # With no discount, the value is the return less the advantage.
    values, expected = (
        (columns.returns[:, 0] - columns.advantages)[samples.windows[samples.padding_mask]],
        [],
    )
    for episode in {id(rollout.episode) for rollout in rollouts}:
        obs = torch.tensor(
            np.concatenate([r.obs[0][:-1] for r in rollouts if id(r.episode) == episode])
        )
        whole, _ = fast.optimizer.critic.critic_pass([obs], torch.zeros(1, 1, 8), len(obs))
        expected += whole["extrinsic"].tolist()
    np.testing.assert_allclose(sorted(values), sorted(expected), atol=1e-5)

    # Training windows start from the stored memories, so they reproduce acting and valuing.
    advantages = columns.advantages[samples.windows[samples.padding_mask]]
    fast.optimizer.advance_schedules(samples)
    stats = fast.optimizer.compute_actor_loss(samples, window_indices)[1]
    if not shared_critic:
        stats |= fast.optimizer.compute_critic_loss(samples, window_indices)[1]
    policy_loss, value_loss = stats["Losses/Policy Loss"], stats["Losses/Value Loss"]
    assert policy_loss == pytest.approx(-advantages.mean().item(), rel=1e-4)
    assert value_loss == pytest.approx(advantages.square().mean().item(), rel=1e-4)


@given(st.lists(st.sampled_from([0, 1, 37 / 255, 0.3, -1, 2, 1e-9]), min_size=1, max_size=6))
def test_images_round_trip_and_pixels_are_stored_as_bytes(values):
    buffers = AgentBuffers(horizon=9)
    slot = np.array([buffers.allocate_slot()])
    images = np.float32(values).reshape(-1, 1, 1, 1) * np.ones((1, 2, 2), np.float32)
    for image in images:
        buffers.write(slot, {"obs": image[None]})
        buffers.lengths[slot] += 1
    stored = buffers.read(slot[0], "obs", len(images))
    assert (to_float(torch.tensor(stored)).numpy() == images).all()
    assert (stored.dtype == np.uint8) == (set(values) <= {0, 1, 37 / 255})
