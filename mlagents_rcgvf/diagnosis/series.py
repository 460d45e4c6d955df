"""A metric over steps, and the tests of its trend."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

RECENT_COUNT = 3  # Samples.
MIN_NOISE_SAMPLES = 8  # With fewer, a curve's shape cannot be separated from its noise.
MEDIAN_SECOND_DIFFERENCE = 1.65  # Of white noise, in standard deviations.
TREND_STANDARD_ERRORS = 2


class Series(NamedTuple):
    steps: np.ndarray
    values: np.ndarray

    @classmethod
    def from_mapping(cls, values: Mapping[int, float]) -> "Series":
        return cls(np.array(list(values), int), np.array(list(values.values()), float))

    def __bool__(self) -> bool:
        return len(self.steps) > 0

    @property
    def current(self) -> float:
        return float(np.median(self.values[-RECENT_COUNT:]))

    def interpolate(self, step: int) -> float:
        return float(np.interp(step, self.steps, self.values))

    def find_first_step(self, min_value: float) -> int:
        """Return the first step with a value of at least `min_value`, which must exist."""
        return int(self.steps[np.argmax(self.values >= min_value)])

    def estimate_noise(self) -> float:
        """Return the standard deviation of one sample in the second half, without the trend."""
        if len(self.values) < MIN_NOISE_SAMPLES:
            return 0.0
        second_differences = np.diff(self.values[len(self.values) // 2 - 2 :], 2)
        return float(np.median(np.abs(second_differences))) / MEDIAN_SECOND_DIFFERENCE

    def is_rising(self, min_gain: float) -> bool:
        """Return whether the last quarter's mean exceeds the previous quarter's significantly."""
        if len(self.values) < 2:
            return False
        count = max(len(self.values) // 4, 1)
        gain = self.values[-count:].mean() - self.values[-2 * count : -count].mean()
        standard_error = self.estimate_noise() * np.sqrt(2 / count)
        return bool(gain > max(min_gain, TREND_STANDARD_ERRORS * standard_error))
