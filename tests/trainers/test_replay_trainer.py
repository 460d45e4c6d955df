"""`replay_ac`, driven directly."""

import numpy as np
import onnxruntime
import pytest
import torch
from mlagents.trainers.torch_entities.model_serialization import ModelSerializer
from scripted_game import SENSORS, Game
from trainers import as_steps, build, play
from training import MEMORY

from mlagents_rcgvf.rollouts.replay_buffer import ReplaySegment
from mlagents_rcgvf.trainers.replay.experience import convert_rollout
from mlagents_rcgvf.trainers.replay.networks import TASK
from mlagents_rcgvf.trainers.replay.targets import compute_action_values
from mlagents_rcgvf.trainers.replay.trainer import ReplayTrainer

EVERYTHING = {"sensors": list(SENSORS), "continuous": 2, "branches": [3, 2], "masked": True}


def compute_outputs(trainer, batch):
    with torch.no_grad():
        lengths = batch.layout.lengths + 1
        return trainer.optimizer.networks.run(
            batch.transitions.obs, batch.memory, batch.action_mask, lengths
        )


def collect_episode(rng):
    """Random play in a chain of 3 states. Action 1 advances, and action 0 exits with 0.2."""
    states, actions, rewards = [0], [], []
    while not rewards or not rewards[-1]:
        actions.append(rng.integers(2))
        states.append(states[-1] + actions[-1])
        rewards.append(0.2 if actions[-1] == 0 else float(states[-1] == 3))
    return ReplaySegment(
        [np.eye(4, 3, dtype=np.float32)[states]],
        np.zeros((len(actions), 0), np.float32),
        np.array(actions)[:, None],
        np.float32(rewards),
        done_reached=True,
        log_prob=np.full(len(actions), np.log(0.5), np.float32),
        action_mask=np.zeros((len(states), 2), bool),
        memory=np.zeros(0, np.float32),
    )


def test_q_values_of_a_tabular_game_are_exact_after_wrap_around():
    settings = {
        "target_entropy": 0.01,
        "buffer_size": 300,
        "replay_ratio": 1,
        "learning_rate": 0.005,
    }
    signals = {"extrinsic": {"gamma": 0.9}}
    trainer, _ = build(
        ReplayTrainer,
        Game(branches=[2]),
        8,
        signals=signals,
        hyperparameters=settings | {"learning_rate_schedule": "linear"},
    )
    rng = np.random.default_rng(0)
    for step in np.linspace(0, 10**6, 150):
        trainer._train([collect_episode(rng) for _ in range(10)], 1, step)
    assert trainer.buffer.next_id > 5 * len(trainer.buffer.segments)
    optimizer = trainer.optimizer
    outputs = optimizer.networks.run([torch.eye(3)], torch.zeros(1, 0), None, np.ones(3))
    features = optimizer.features.encode(torch.zeros(2, 0), torch.tensor([[0], [1]]))
    q = compute_action_values(outputs.values[:, TASK, None], features).detach()
    np.testing.assert_allclose(q, [[0.2, 0.81], [0.2, 0.9], [0.2, 1]], atol=0.03)
    assert outputs.policies[0].probs[0][:, 1].min() > 0.98


def test_stored_memory_and_burn_in_reproduce_the_acting_policy_and_the_critic():
    game = Game(**EVERYTHING, length=99, limit=11, periods=[1, 2])
    settings = {"hyperparameters": {"explorer_share": 0}, "network_settings": MEMORY}
    trainer, collector = build(ReplayTrainer, game, 64, **settings)
    torch.nn.init.normal_(trainer.optimizer.critic.heads.weight)
    segments = [convert_rollout(rollout, 8) for rollout in play(game, 40, collector)[0]]
    trainer.experience.add(segments, 0)
    batch = trainer.experience.sample(400, np.random.default_rng(0))
    assert {len(segment) for segment in batch.segments} == {3, 4}
    outputs, t, rows = compute_outputs(trainer, batch), batch.transitions, batch.layout.step_rows
    log_probs = outputs.policies[0].evaluate(t.continuous, t.discrete).log_probs.sum(1)
    torch.testing.assert_close(log_probs[rows], batch.log_probs[rows], atol=1e-4, rtol=0)
    stored = torch.tensor(np.stack([segment.memory for segment in batch.segments]))
    torch.testing.assert_close(batch.memory[:, -8:], stored[:, -8:], atol=1e-5, rtol=0)
    assert stored[:, -8:].any() and batch.action_mask[:, 2].all()

    trainer.optimizer.critic.lstm.lstm.bias_hh_l0.data += 1  # Burn-in follows the new weights.
    later = trainer.experience.sample(400, np.random.default_rng(0))
    is_first = torch.tensor([segment.previous_id < 0 for segment in later.segments])
    assert (later.memory[:, -8:] != stored[:, -8:]).any(1).equal(~is_first)


@pytest.mark.parametrize("network", [{"normalize": True}, MEMORY])
def test_the_exported_model_equals_the_acting_policy(tmp_path, network):
    game, settings = Game(**EVERYTHING), {"network_settings": network | {"deterministic": True}}
    trainer, collector = build(ReplayTrainer, game, 8, **settings)
    for rollout in play(game, 100, collector)[0]:
        trainer._process_trajectory(rollout)
    for _ in range(3):
        trainer._count_decisions(256)
        trainer.update()
    trainer.wait_for_update()
    policy = trainer.policy
    policy.reset_episode_states()
    policy.set_learning(False)
    ModelSerializer(policy).export_policy_model(str(tmp_path / "model"))
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
    steps, _ = as_steps(game, game.reset())
    steps.obs = [np.random.default_rng(0).random(obs.shape, np.float32) for obs in steps.obs]
    feed = {f"obs_{index}": obs for index, obs in enumerate(steps.obs)}
    feed["action_masks"] = np.float32(~np.concatenate(steps.action_mask, 1))
    if policy.use_recurrent:
        feed["recurrent_in"] = np.zeros((4, 1, 8), np.float32)
    for _ in range(3):
        outputs = dict(zip((x.name for x in session.get_outputs()), session.run(None, feed)))
        action = policy.get_action(steps).env_action
        np.testing.assert_allclose(
            outputs["deterministic_continuous_actions"], action.continuous, atol=1e-4
        )
        assert (outputs["deterministic_discrete_actions"] == action.discrete).all()
        if policy.use_recurrent:
            feed["recurrent_in"] = outputs["recurrent_out"].reshape(4, 1, 8)
    assert action.continuous.any()


def test_the_exported_actor_averages_out_weights_that_oscillate():
    trainer, _ = build(ReplayTrainer, Game(), 8)
    networks, policy = trainer.optimizer.networks, trainer.policy
    networks.critic.update_count.fill_(1000)
    trained, acting, exported = (
        actor.network_body._body_endoder.seq_layers[0].bias.data
        for actor in (networks.actor, policy.behavior_actor, policy.actor)
    )
    for index in range(200):
        trained.fill_(5 + (-1) ** (index // 4))
        networks.publish(policy)
    assert (acting < 4.5).all()
    np.testing.assert_allclose(exported, 5, atol=0.1)


def test_cameras_are_stored_as_bytes():
    game = Game(sensors=["camera"])
    trainer, collector = build(ReplayTrainer, game, 8)
    trainer.experience.add([convert_rollout(x, 0) for x in play(game, 30, collector)[0]], 0)
    assert {segment.obs[0].dtype for segment in trainer.buffer.segments.values()} == {
        np.dtype("uint8")
    }
