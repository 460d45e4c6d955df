"""Plays our stand-ins with Unity's trained models, and reads Unity's recordings."""

from typing import NamedTuple

import numpy as np
from mlagents.trainers.demo_loader import load_demonstration


class Play(NamedTuple):
    obs: list[np.ndarray]  # Per sensor, everything that the player saw.
    returns: np.ndarray
    lengths: np.ndarray
    stats: dict[str, list[float]]


class Recording(NamedTuple):
    obs: list[np.ndarray]
    actions: np.ndarray
    rewards: np.ndarray
    done: np.ndarray


def act(env, actions):
    """Step with one discrete action for all agents, or one each."""
    discrete = np.broadcast_to(actions, env.num_agents)[:, None]
    return env.step(np.zeros((env.num_agents, 0), np.float32), discrete)


def model_player(path, num_agents):
    """A player that samples from an ONNX model, with memory if the model has it."""
    import onnxruntime  # Loaded before torch, it binds a C++ library too old for conda's torch.

    onnxruntime.set_seed(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # Hallway's model declares its memory for a batch of one.
    model = onnxruntime.InferenceSession(path, options)
    recurrent = "recurrent_in" in [tensor.name for tensor in model.get_inputs()]
    memory = np.zeros((num_agents, 1, 128), np.float32)

    def player(obs, starting):
        feed = {f"obs_{i}": sensor for i, sensor in enumerate(obs)}
        feed["action_masks"] = np.ones((num_agents, 5), np.float32)
        if not recurrent:
            return model.run(["discrete_actions"], feed)[0][:, 0]
        memory[starting] = 0
        outputs = ["discrete_actions", "recurrent_out"]
        actions, memory[:] = model.run(outputs, {**feed, "recurrent_in": memory})
        return actions[:, 0]

    return player


def random_player(num_agents):
    rng = np.random.default_rng(0)
    return lambda obs, starting: rng.integers(5, size=num_agents)


def play(env, player, episodes_each):
    """Count the same number of episodes for every agent, so that short ones are not favoured."""
    obs, starting = env.reset(), np.ones(env.num_agents, bool)
    returns, lengths = np.zeros((2, env.num_agents, episodes_each))
    episode = np.zeros(env.num_agents, int)
    seen, stats = [], {}
    while (counted := episode < episodes_each).any():
        seen.append([sensor[counted] for sensor in obs])
        step = act(env, player(obs, starting))
        returns[counted, episode[counted]] += step.reward[counted]
        lengths[counted, episode[counted]] += 1
        for tag, values in step.stats.items():
            stats.setdefault(tag, []).extend(np.compress(counted[step.ended], values))
        obs, starting = step.obs, step.ended
        episode += step.ended
    return Play([np.concatenate(s) for s in zip(*seen)], returns.ravel(), lengths.ravel(), stats)


def read_recording(path):
    _, records, _ = load_demonstration(str(path))
    infos = [record.agent_info for record in records]
    sensors = zip(*[[sensor.float_data.data for sensor in info.observations] for info in infos])
    return Recording(
        [np.array(sensor) for sensor in sensors],
        np.array([int(record.action_info.vector_actions_deprecated[0]) for record in records]),
        np.array([info.reward for info in infos]),
        np.array([info.done for info in infos]),
    )
