"""The episode cycle of a Unity scene with many areas, one agent in each."""

from abc import abstractmethod

import numpy as np
from mlagents_envs.base_env import (
    ActionSpec,
    BehaviorSpec,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
)

from rcgvf_envs.arena.bodies import BODY
from rcgvf_envs.arena.motion import ACTIONS, NOTHING
from rcgvf_envs.arena.picture import TopView
from rcgvf_envs.batched import BatchedEnv, Step

PLAYING, WON, LOST, TIMED_OUT = range(4)
EPISODE = np.dtype([("ticks", np.int64), ("outcome", np.int64), ("rooms", np.int64)])


def behavior_spec(sizes: dict[str, int]) -> BehaviorSpec:
    """Flat sensors by name, in order, and the agent's one branch of actions."""
    sensors = [
        ObservationSpec((size,), (DimensionProperty.NONE,), ObservationType.DEFAULT, name)
        for name, size in sizes.items()
    ]
    return BehaviorSpec(sensors, ActionSpec.create_discrete((len(ACTIONS),)))


class ArenaEnv(BatchedEnv):
    """All areas decide on the same tick, so an agent that is reset between two decisions idles."""

    decision_period: int  # In ticks.
    view: TopView

    def __init__(self, num_agents: int, seed: int, num_boxes: int):
        self.num_agents = num_agents
        self.rng = np.random.default_rng(seed)
        self.agents = np.zeros(num_agents, BODY)
        self.scenes = np.zeros((num_agents, num_boxes), BODY)
        self.episodes = np.zeros(num_agents, EPISODE)

    def reset(self) -> list[np.ndarray]:
        for area in range(self.num_agents):
            self._restart(area)
        return self._observe(slice(None))

    def step(self, continuous: np.ndarray, discrete: np.ndarray) -> Step:
        started = self.episodes["ticks"].copy()
        reward = self._advance(slice(None), discrete[:, 0].astype(np.int64), self.decision_period)
        obs = self._observe(slice(None))
        outcome = self.episodes["outcome"]
        ended, interrupted = outcome != PLAYING, outcome == TIMED_OUT
        areas = ended.nonzero()[0]
        if not len(areas):
            return Step(obs, reward, ended, interrupted, [sensor[:0] for sensor in obs], {})
        final_obs = [sensor[areas] for sensor in obs]
        stats = {**self._stats(areas), "Success": outcome[areas] == WON}
        for area in areas:
            idle = self.decision_period - (self.episodes["ticks"][area] - started[area])
            alone = slice(area, area + 1)
            self._restart(area)
            self._advance(alone, np.array([NOTHING], np.int64), idle)
            for sensor, first in zip(obs, self._observe(alone)):
                sensor[alone] = first
        tagged = {f"{self.behavior_name}/{k}": v.astype(float).tolist() for k, v in stats.items()}
        return Step(obs, reward, ended, interrupted, final_obs, tagged)

    def render(self, agent: int) -> np.ndarray:
        return self.view.draw(self.agents[agent], self.scenes[agent])

    def positions(self) -> np.ndarray:
        return self.view.locate(self.agents["x"], self.agents["z"])

    def _state(self, areas: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.agents[areas], self.scenes[areas], self.episodes[areas]

    def _restart(self, area: int) -> None:
        self.episodes[area] = 0
        self._arrange(area)

    @abstractmethod
    def _arrange(self, area: int) -> None:
        """Lay out one area's agent and scene for a new episode."""

    @abstractmethod
    def _advance(self, areas: slice, actions: np.ndarray, ticks: int) -> np.ndarray:
        """Repeat each action for `ticks`, or until its episode ends, and return the rewards."""

    @abstractmethod
    def _observe(self, areas: slice) -> list[np.ndarray]:
        """Read the sensors. Called once per decision, and once more as an episode ends."""

    def _stats(self, areas: np.ndarray) -> dict[str, np.ndarray]:
        """What to report, besides success, on the episodes that just ended in `areas`."""
        return {}
