"""Means over the steps of a summary period."""

from collections import defaultdict
from collections.abc import Mapping


class StepMeans:
    def __init__(self) -> None:
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._step_count = 0

    def add(self, means: Mapping[str, float], step_count: int) -> None:
        for name, mean in means.items():
            self._totals[name] += mean * step_count
        self._step_count += step_count

    def pop_means(self) -> dict[str, float]:
        """Return the means since the last call."""
        means = {name: total / self._step_count for name, total in self._totals.items()}
        self._totals.clear()
        self._step_count = 0
        return means
