"""The one adapter from a batched environment to ML-Agents' `BaseEnv`."""

from collections.abc import Callable

import numpy as np
from mlagents_envs.base_env import (
    ActionTuple,
    BaseEnv,
    BehaviorMapping,
    DecisionSteps,
    TerminalSteps,
)

from rcgvf_envs.batched import BatchedEnv


class MLAgentsEnv(BaseEnv):
    """Presents `env` as one behavior, and hands its episode stats to `report(tag, value)`."""

    academy_capabilities = None  # ML-Agents' worker reads this, though BaseEnv lacks it.

    def __init__(self, env: BatchedEnv, report: Callable[[str, float], None] | None = None):
        self.env = env
        self._report = report
        self._specs = BehaviorMapping({f"{env.behavior_name}?team=0": env.spec})
        self._ids = np.arange(env.num_agents, dtype=np.int32)
        self._no_terminals = TerminalSteps.empty(env.spec)
        self._steps = DecisionSteps.empty(env.spec), self._no_terminals
        self._action = env.spec.action_spec.empty_action(env.num_agents)

    @property
    def behavior_specs(self) -> BehaviorMapping:
        return self._specs

    def reset(self) -> None:
        reward = np.zeros(len(self._ids), np.float32)
        self._steps = self._decisions(self.env.reset(), reward), self._no_terminals

    def step(self) -> None:
        step = self.env.step(self._action.continuous, self._action.discrete)
        self._action = self.env.spec.action_spec.empty_action(len(self._ids))
        terminals, reward = self._no_terminals, step.reward
        if step.ended.any():
            ended = self._ids[step.ended]
            terminals = TerminalSteps(
                step.final_obs,
                reward[ended],
                step.interrupted[ended],
                ended,
                *_no_group(len(ended)),
            )
            reward = np.where(step.ended, np.float32(0), reward)
        self._steps = self._decisions(step.obs, reward), terminals
        if self._report:
            for tag, values in step.stats.items():
                for value in values:
                    self._report(tag, value)

    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        return self._steps

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        spec = self._specs[behavior_name].action_spec
        self._action = spec._validate_action(action, len(self._ids), behavior_name)

    def set_action_for_agent(self, behavior_name: str, agent_id: int, action: ActionTuple) -> None:
        action = self._specs[behavior_name].action_spec._validate_action(action, 1, behavior_name)
        self._action.continuous[agent_id] = action.continuous[0]
        self._action.discrete[agent_id] = action.discrete[0]

    def close(self) -> None:
        self.env.close()

    def _decisions(self, obs: list[np.ndarray], reward: np.ndarray) -> DecisionSteps:
        return DecisionSteps(obs, reward, self._ids, None, *_no_group(len(self._ids)))


def _no_group(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(count, np.int32), np.zeros(count, np.float32)
