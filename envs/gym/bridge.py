"""Gymnasium environments, one for each agent, stepped as a batch."""

import math
from typing import Any

import gymnasium
import numpy as np
from mlagents_envs.base_env import BehaviorSpec

from rcgvf_envs.batched import BatchedEnv, EnvError, Step
from rcgvf_envs.catalog import MAX_AGENTS
from rcgvf_envs.gym.actions import ActionDecoder
from rcgvf_envs.gym.observations import Observer
from rcgvf_envs.parameters import Parameters


def agent_seed(seed: int, agent: int) -> int:
    """No two agents share a seed, whether in one worker or in workers with different `seed`."""
    return (seed * MAX_AGENTS + agent) % 2**64  # Gymnasium refuses negative seeds.


class GymEnv(BatchedEnv):
    behavior_name = "Gym"

    def __init__(self, envs: list[gymnasium.Env], observer: Observer, seed: int):
        self.envs = envs
        self.num_agents = len(envs)
        self.parameters = Parameters()
        self._observer = observer
        self._actions = ActionDecoder(envs[0].action_space)
        self.spec = BehaviorSpec(observer.specs, self._actions.spec)
        self._everyone = np.arange(len(envs))
        self._seeds: list[int | None] = [agent_seed(seed, agent) for agent in range(len(envs))]

    def try_out(self) -> None:
        """Start one episode, so that a fault in doing so shows before training does."""
        self._restart(0, self._seeds[0])
        self._observer.read(self._everyone[:1])

    def reset(self) -> list[np.ndarray]:
        for agent, seed in enumerate(self._seeds):
            self._restart(agent, seed)
        self._seeds = [None] * self.num_agents  # From here on, each generator runs on.
        return self._observer.read(self._everyone)

    def step(self, continuous: np.ndarray, discrete: np.ndarray) -> Step:
        rewards = np.zeros(self.num_agents, np.float32)
        ended = np.zeros(self.num_agents, bool)
        interrupted = np.zeros(self.num_agents, bool)
        successes = []
        record = self._observer.record
        for agent, action in enumerate(self._actions.decode(continuous, discrete)):
            obs, reward, terminated, truncated, info = self.envs[agent].step(action)
            record(agent, obs)
            if reward:
                rewards[agent] = reward
                if not math.isfinite(rewards[agent]):
                    raise EnvError(f"The environment returned the reward {reward}.")
            if terminated or truncated:
                ended[agent], interrupted[agent] = True, not terminated
                success = self._success(float(rewards[agent]), terminated, info)
                if success is not None:
                    successes.append(float(success))
        finished = self._everyone[ended]
        final_obs = self._observer.read(finished)
        for agent in finished.tolist():
            self._restart(agent)
        stats = {"Gym/Success": successes} if successes else {}
        return Step(
            self._observer.read(self._everyone), rewards, ended, interrupted, final_obs, stats
        )

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool | None:
        """Whether the episode that this step ended was won; None if the task does not say."""
        return info.get("is_success", info.get("success"))  # Gymnasium-Robotics uses both.

    def _restart(self, agent: int, seed: int | None = None) -> None:
        obs, _ = self.envs[agent].reset(seed=seed, options=self.parameters.draw() or None)
        self._observer.record(agent, obs)
