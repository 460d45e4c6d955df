"""Pyramids behind the interface of Unity's scene."""

import numpy as np

from rcgvf_envs.arena.env import ArenaEnv, behavior_spec
from rcgvf_envs.arena.picture import TopView
from rcgvf_envs.arena.rays import fan, perceive
from rcgvf_envs.pyramids import layout, rules

SENSORS = np.stack([fan(3, 70, 35), fan(3, 65, 35, rise=5), fan(3, 75, 35, rise=10)])
COLOURS = {
    layout.BLOCK: "#b5562f",
    layout.WALL: "#40444c",
    layout.GOAL: "#f5b800",
    layout.SWITCH_OFF: "#d81b60",
    layout.SWITCH_ON: "#2e9e4f",
    layout.STONE: "#a0a0a0",
}


class Pyramids(ArenaEnv):
    behavior_name = "Pyramids"
    spec = behavior_spec(
        {
            "RayPerceptionSensor": 56,
            "RayPerceptionSensor1": 56,
            "RayPerceptionSensor2": 56,
            "VectorSensor_size4": 4,
        }
    )
    decision_period = 5
    view = TopView(102, 102, COLOURS)

    def __init__(self, num_agents: int, seed: int):
        super().__init__(num_agents, seed, len(layout.SCENE))

    def _arrange(self, area: int) -> None:
        layout.arrange(self.agents[area : area + 1], self.scenes[area], self.rng)

    def _advance(self, areas: slice, actions: np.ndarray, ticks: int) -> np.ndarray:
        return rules.advance(*self._state(areas), actions, ticks)

    def _observe(self, areas: slice) -> list[np.ndarray]:
        agents, scenes, _ = self._state(areas)
        hits = np.zeros((3, len(agents), 7, len(layout.TAGS) + 2), np.float32)
        perceive(agents, scenes, SENSORS, hits)
        return [*hits.reshape(3, len(agents), -1), rules.sense(agents, scenes)]

    def _stats(self, areas: np.ndarray) -> dict[str, np.ndarray]:
        rooms = self.episodes["rooms"][areas].tolist()
        return {
            "Rooms Visited": np.array([bits.bit_count() for bits in rooms]),
            "Switch Pressed": self.scenes["tag"][areas, layout.SWITCH] == layout.SWITCH_ON,
        }
