"""Running statistics that normalize inputs and the bonus."""

import math
from typing import Any

import torch
from torch import Tensor, nn

MAX_SAMPLE_COUNT = 256  # Rows of one batch. More would cost time and change little.


def _subsample_rows(rows: Tensor) -> Tensor:
    """Return evenly spaced rows. The stride is odd, to avoid aliasing with segment lengths."""
    return rows[:: math.ceil(len(rows) / MAX_SAMPLE_COUNT) | 1]


class CPUStatistics(nn.Module):
    """Statistics in float64. They stay on the CPU, because some devices have no such type."""

    def add_statistic(self, name: str, shape: tuple[int, ...] = ()) -> None:
        self.register_buffer(name, torch.zeros(shape, dtype=torch.float64, device="cpu"))

    def _apply(self, *_: Any, **__: Any) -> "CPUStatistics":  # What `to(device)` calls.
        return self


class RunningMean(CPUStatistics):
    """A bias-corrected exponential moving average over about the last `horizon` samples."""

    mean: Tensor
    weight: Tensor

    def __init__(self, horizon: float, shape: tuple[int, ...] = ()):
        super().__init__()
        self.horizon = horizon
        self.add_statistic("mean", shape)
        self.add_statistic("weight")

    def compute_updated_mean(self, mean: Tensor | float, count: int) -> Tensor:
        """Return the mean that `add(mean, count)` would produce."""
        return self.mean + (mean - self.mean) * (count / self._compute_updated_weight(count))

    def add(self, mean: Tensor | float, count: int) -> None:
        """Add `count` samples whose mean is `mean`."""
        self.mean, self.weight = (
            self.compute_updated_mean(mean, count),
            self._compute_updated_weight(count),
        )

    def _compute_updated_weight(self, count: int) -> Tensor:
        return self.weight * math.exp(-count / self.horizon) + count


class Standardizer(nn.Module):
    """Centres each value and divides by a standard deviation that is common to all values.

    `observe` gathers statistics, which take effect at `refresh`. Between two refreshes the
    function is fixed, so its output does not depend on how samples are grouped.
    """

    LIMIT = 100.0
    HORIZON = 1e6
    shift: Tensor
    factor: Tensor

    def __init__(self, shape: tuple[int, ...]):
        super().__init__()
        self.moments = RunningMean(self.HORIZON, (2, *shape))
        self.register_buffer("shift", torch.zeros(shape))
        self.register_buffer("factor", torch.ones(shape))

    def observe(self, x: Tensor) -> None:
        if len(x):
            sample = _subsample_rows(x).cpu().double()
            self.moments.add(torch.stack([sample.mean(0), sample.square().mean(0)]), len(x))

    def refresh(self) -> None:
        mean, square = self.moments.mean
        # The floor keeps float32's rounding of a constant from being amplified.
        variance = torch.maximum(square - mean.square(), 1e-10 * square).mean()
        self.shift.copy_(mean.float())
        self.factor.copy_(torch.where(variance > 1e-60, variance.rsqrt(), 1.0).float())

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.shift).mul_(self.factor).clamp_(-self.LIMIT, self.LIMIT)
