"""What every environment of ours is: many agents stepped together, on plain arrays."""

import traceback
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from mlagents_envs.base_env import BehaviorSpec

DEFAULT_AGENTS = 16  # As in Unity's example scenes.
SEEDS_PER_RUN = 1000  # An environment's seed is the run's times this, plus its worker's number.


class EnvError(Exception):
    """An environment cannot be built, stepped or rendered. The message is for the user."""


def cause_of(error: Exception) -> str:
    return traceback.format_exception_only(error)[-1].strip()


class Step(NamedTuple):
    """One decision of N agents. Arrays are fresh: ML-Agents keeps them by reference."""

    obs: list[np.ndarray]  # Per sensor, float32 [N, ...]. Ended agents have been reset already.
    reward: np.ndarray  # float32 [N]
    ended: np.ndarray  # bool [N]
    interrupted: np.ndarray  # bool [N]: ended by a time limit, not by the task.
    final_obs: list[np.ndarray]  # Per sensor, [ended.sum(), ...]: what ended agents saw last.
    stats: dict[str, list[float]]  # TensorBoard tag to one value per ended episode.


class BatchedEnv(ABC):
    behavior_name: str  # Without the team suffix.
    spec: BehaviorSpec
    num_agents: int

    @abstractmethod
    def reset(self) -> list[np.ndarray]:
        """Start a new episode for every agent, and return the observations."""

    @abstractmethod
    def step(self, continuous: np.ndarray, discrete: np.ndarray) -> Step:
        """Apply actions of shapes [N, continuous size] and [N, branches]."""

    def enable_rendering(self, agent: int) -> bool:
        """Call before `reset`, if `render` will be needed. False if there are no pictures."""
        return True

    def render(self, agent: int) -> np.ndarray | None:
        """A picture of one agent's world as uint8 [height, width, 3], if there is one."""
        return None

    def positions(self) -> np.ndarray | None:
        """Where the agents are in that picture, [N, 2] as (right, down) in 0..1. For charts."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release what the environment holds."""
