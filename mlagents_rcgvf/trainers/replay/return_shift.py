"""Detects that a game was edited between a save and a resume.

The loaded actor is the saved one. If it now earns much less, the stored rewards are stale.
"""

from collections import deque

import numpy as np
from scipy.stats import mannwhitneyu

HISTORY_EPISODES, MIN_EPISODES = 256, 32
MIN_COVERAGE = 0.8  # The share of steps in ended episodes. With less, the sample is of short ones.
MAX_P_VALUE = 1e-5
MIN_DROP = 0.25  # Relative to the larger of the two absolute mean returns.


class ReturnShiftDetector:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=HISTORY_EPISODES)
        self._baseline: list[float] = []  # From the checkpoint, until it has been compared.
        self._since_load: list[float] = []
        self._step_count = self._ended_step_count = 0

    def add_steps(self, step_count: int) -> None:
        self._step_count += step_count

    def add_episode(self, episode_return: float, length: int) -> bool:
        """Return True, at most once after a load, if the actor's returns have dropped."""
        self._recent.append(episode_return)
        if len(self._baseline) < MIN_EPISODES:
            return False
        self._since_load.append(episode_return)
        self._ended_step_count += length
        is_fair = self._ended_step_count >= MIN_COVERAGE * self._step_count
        if not is_fair or len(self._since_load) < MIN_EPISODES:
            return False
        before, after, self._baseline = self._baseline, self._since_load, []
        old, new = np.mean(before), np.mean(after)
        is_large = old - new > MIN_DROP * max(abs(old), abs(new))
        return bool(
            is_large and mannwhitneyu(before, after, alternative="greater").pvalue < MAX_P_VALUE
        )

    def state_dict(self) -> list[float]:
        return list(self._recent)

    def load_state_dict(self, returns: list[float]) -> None:
        self._recent, self._baseline = deque(returns, HISTORY_EPISODES), returns
