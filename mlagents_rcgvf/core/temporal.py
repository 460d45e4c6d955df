"""Scales each value of an observation by its change between consecutive steps."""

import numba
import numpy as np
import torch
from torch import Tensor, nn

from mlagents_rcgvf.core.scaling import RunningMean, Standardizer

MAX_SPAN = 15.0  # In typical changes. Otherwise a stationary target would dominate the input.
NOISE_BAND = 2.0  # In mean absolute changes: all of a random bit, and 98% of Gaussian noise.


class TemporalScaler(nn.Module):
    """Centres each value, and divides it by its typical change in a step.

    What changes slowly or seldom, such as a position or a key, then spans more than what changes
    all the time, such as a velocity. A value counts for less the more alike its changes are, so a
    clock counts for nothing. With `ignore_noise`, each value has a dead band around its mean, as
    wide as the transient part of its changes. As with a `Standardizer`, what `observe`
    gathers takes effect at `refresh`.
    """

    shift: Tensor
    band: Tensor
    factor: Tensor

    def __init__(self, shape: tuple[int, ...], ignore_noise: bool):
        super().__init__()
        self._ignore_noise = ignore_noise
        self.moments = RunningMean(Standardizer.HORIZON, (5, *shape))
        self.register_buffer("shift", torch.zeros(shape))
        self.register_buffer("band", torch.zeros(shape))
        self.register_buffer("factor", torch.ones(shape))

    def observe(self, x: Tensor, step_rows: np.ndarray) -> None:
        """Each of `step_rows` in `x` is followed by the observation after it."""
        sums = _sum_moments(x.flatten(1).cpu().numpy(), step_rows)
        means = torch.from_numpy(sums / len(step_rows)).view_as(self.moments.mean)
        self.moments.add(means, len(step_rows))

    def refresh(self) -> None:
        mean, square, change, square_change, absolute_change = self.moments.mean
        variance = square - mean.square()
        varies = variance > 1e-10 * square  # Anything less is float32's rounding.
        if not varies.any():
            self.shift.copy_(mean.float())
            return
        variance = torch.where(varies, variance, variance[varies].mean())  # For when it does vary.
        drift = (change.square() / square_change).nan_to_num(0)  # 1 for a clock.
        square_change = torch.maximum(square_change, variance / MAX_SPAN**2)
        transience = (square_change / (2 * variance)).clamp(max=1)  # 1 - the autocorrelation.
        weights = (1 - drift) * square_change.rsqrt()
        spread = (weights.square() * variance * varies).mean().sqrt()
        self.shift.copy_(mean.float())
        self.band.copy_((NOISE_BAND * absolute_change * transience * self._ignore_noise).float())
        self.factor.copy_((weights / spread).float().nan_to_num(0, 0))

    def forward(self, x: Tensor) -> Tensor:
        x = x - self.shift
        x -= x.clamp(-self.band, self.band)
        return x.mul_(self.factor).clamp_(-Standardizer.LIMIT, Standardizer.LIMIT)


@numba.njit(cache=True, nogil=True)
def _sum_moments(x: np.ndarray, step_rows: np.ndarray) -> np.ndarray:
    """Sum over every step, because a subsample would miss rare changes."""
    sums = np.zeros((5, x.shape[1]))
    for row in step_rows:
        for i in range(x.shape[1]):
            value = np.float64(x[row + 1, i])
            change = value - x[row, i]
            sums[0, i] += value
            sums[1, i] += value * value
            sums[2, i] += change
            sums[3, i] += change * change
            sums[4, i] += abs(change)
    return sums
