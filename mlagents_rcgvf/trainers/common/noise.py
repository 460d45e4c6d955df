"""The noise of sampled actions, correlated between consecutive steps of an episode."""

from collections.abc import Iterable, Sequence

import numpy as np


class ActionNoise:
    """n[t] = c n[t-1] + sqrt(1 - c²) e[t], so that every n[t] is standard normal, whatever c is."""

    def __init__(self, size: int, seed: int):
        self._size = size
        self._rng = np.random.default_rng(seed)
        self.latest: dict[str, np.ndarray] = {}

    def draw(self, agents: Sequence[str], correlation: float | np.ndarray) -> np.ndarray:
        """Return the next noise of each agent: [agents, size]."""
        noise, initial = self._rng.standard_normal((2, len(agents), self._size), np.float32)
        if np.any(correlation):
            previous = np.array([self.latest.get(*pair) for pair in zip(agents, initial)])
            noise = correlation * previous + (1 - correlation**2) ** 0.5 * noise
            self.latest.update(zip(agents, noise))
        return noise

    def remove_agents(self, agents: Iterable[str]) -> None:
        for agent in agents:
            self.latest.pop(agent, None)
