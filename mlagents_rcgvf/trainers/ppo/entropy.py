"""Adapts the entropy weight, to hold the entropy of discrete actions at `target_entropy`.

A fixed weight cannot, because where it balances the advantages depends on how noisy they are.
"""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

# A proportional-integral controller of the weight's logarithm, stepped once for each update.
PROPORTIONAL, INTEGRAL = 3.0, 0.3
MAX_INTEGRAL = 2.0  # Of the integral, against windup when the target is unreachable.


def compute_relative_entropy(
    log_probs: Tensor, action_mask: Tensor, branches: Sequence[int]
) -> float:
    """Return 0 for a deterministic policy and 1 for a uniform one over the allowed actions.

    `log_probs` [steps, branches] are those of sampled actions, so their mean estimates the entropy.
    """
    allowed = (~action_mask).split(list(branches), 1)
    maximum = sum(float(mask.sum(1).clamp(min=1).log().sum()) for mask in allowed)
    return -float(log_probs.sum()) / maximum if maximum else math.nan


class EntropyController:
    def __init__(self) -> None:
        self.integral = 0.0

    def update(self, entropy: float, target: float) -> float:
        """Return the multiplier of the entropy weight for this update."""
        error = float(np.nan_to_num(target - entropy))
        self.integral = float(
            np.clip(self.integral + INTEGRAL * error, -MAX_INTEGRAL, MAX_INTEGRAL)
        )
        return math.exp(self.integral + PROPORTIONAL * error)
