"""Hallway behind the interface of Unity's scene."""

import numpy as np

from rcgvf_envs.arena.env import ArenaEnv, behavior_spec
from rcgvf_envs.arena.picture import TopView
from rcgvf_envs.arena.rays import fan, perceive
from rcgvf_envs.hallway import layout, rules

SENSORS = np.stack([fan(2, 70, 12)])
FRAMES = 3
COLOURS = {
    layout.O_GOAL: "#2e9e4f",
    layout.O_CUE: "#2e9e4f",
    layout.X_GOAL: "#e07020",
    layout.X_CUE: "#e07020",
    layout.WALL: "#40444c",
}


class Hallway(ArenaEnv):
    behavior_name = "Hallway"
    spec = behavior_spec(
        {
            "StackingSensor_size3_RayPerceptionSensor": 105,
            "StackingSensor_size3_VectorSensor_size1": 3,
        }
    )
    decision_period = 6
    view = TopView(20.5, 51, COLOURS)

    def __init__(self, num_agents: int, seed: int):
        super().__init__(num_agents, seed, len(layout.SCENE))
        self._stacks = [  # Per sensor, the last frames, oldest first.
            np.zeros((num_agents, FRAMES, sensor.shape[0] // FRAMES), np.float32)
            for sensor in self.spec.observation_specs
        ]

    def _arrange(self, area: int) -> None:
        layout.arrange(self.agents[area : area + 1], self.scenes[area], self.rng)
        for stack in self._stacks:
            stack[area] = 0

    def _advance(self, areas: slice, actions: np.ndarray, ticks: int) -> np.ndarray:
        return rules.advance(*self._state(areas), actions, ticks)

    def _observe(self, areas: slice) -> list[np.ndarray]:
        agents, scenes, episodes = self._state(areas)
        hits = np.zeros((1, len(agents), 5, len(layout.TAGS) + 2), np.float32)
        perceive(agents, scenes, SENSORS, hits)
        for stack, frame in zip(self._stacks, (hits, episodes["ticks"] / rules.MAX_TICKS)):
            stack[areas, :-1] = stack[areas, 1:]
            stack[areas, -1] = frame.reshape(len(agents), -1)
        return [stack[areas].reshape(len(agents), -1).copy() for stack in self._stacks]
