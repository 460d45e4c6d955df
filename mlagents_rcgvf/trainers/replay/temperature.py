"""Adapts each actor's entropy weight, to hold the entropy of its discrete actions at a target."""

import math

import numpy as np
import torch

from mlagents_rcgvf.trainers.common.distribution import ActionDistribution

GAIN = 0.3  # Of an integral controller of the temperature's logarithm.
MAX_LOG_TEMPERATURE = 4.0


class TemperatureController:
    def __init__(self, targets: list[float]):
        """Each target is a share of the entropy of a uniform choice among the allowed options."""
        self.targets, self._log_temperatures = targets, [0.0] * len(targets)

    def __getitem__(self, role: int) -> float:
        return math.exp(self._log_temperatures[role])

    def update(self, role: int, policy: ActionDistribution) -> None:
        counts = [(logits > policy.MASKED_LOGIT).sum(1) for logits in policy.logits]
        if maximum := float(sum(count.clamp(min=1).log().sum() for count in counts)):
            entropy = float(sum(torch.special.entr(probs).sum() for probs in policy.probs))
            updated = self._log_temperatures[role] + GAIN * (self.targets[role] - entropy / maximum)
            limit = MAX_LOG_TEMPERATURE
            self._log_temperatures[role] = float(np.clip(updated, -limit, limit))

    def state_dict(self) -> list[float]:
        return list(self._log_temperatures)

    def load_state_dict(self, saved: list[float]) -> None:
        self._log_temperatures = list(saved)
