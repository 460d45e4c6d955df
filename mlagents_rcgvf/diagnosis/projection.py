"""Projects observations of any size to a few coordinates. It is fitted once, so they are stable."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from mlagents_rcgvf.core.temporal import TemporalScaler

GRID_AXIS_COUNT = 4  # With many more, nearly every step would reach a cell of its own.
CELL_SIZE_RANGE = 0.5, 1.0  # In standard deviations. Within it, a cell is two steps wide.
# Cells grow beyond a knee. Discontinuous observations, such as rays, reach extreme values by chance
# and would never run out of new cells, so their knee is this low, in standard deviations.
MIN_KNEE = 1.5
MAX_SLOW_FEATURE_INPUTS = 256  # Wider observations are reduced by a random projection.
RIDGE = 0.1  # Without it, a feature that is constant within each episode would be the slowest.


class Coordinates(NamedTuple):
    cells: np.ndarray  # [rows, GRID_AXIS_COUNT] integers.
    slow_features: np.ndarray  # [rows, 2]: the linear features that change most slowly.


class ObservationProjection(nn.Module):
    """Scales values as the signal does, to suppress noise and clocks, and then projects them."""

    projection: Tensor
    knee: Tensor  # In cells.

    def __init__(self, width: int):
        super().__init__()
        with torch.device("cpu"):
            self.scaler = TemporalScaler((width,), ignore_noise=True)
            self.register_buffer("projection", torch.zeros(width, GRID_AXIS_COUNT + 2))
            self.register_buffer("knee", torch.ones(()))

    def fit(self, values: Tensor, step_rows: np.ndarray) -> None:
        """For each row in `step_rows`, the next row of `values` is the following observation."""
        self.scaler.observe(values, step_rows)
        self.scaler.refresh()
        scaled, rng = self.scaler(values), np.random.default_rng(0)
        width = scaled.shape[1]
        basis, _ = np.linalg.qr(rng.normal(size=(max(width, GRID_AXIS_COUNT), GRID_AXIS_COUNT)))
        grid = basis[:width]
        coordinates = (scaled @ _to_tensor(grid)).double().numpy()
        deviation = np.sqrt(coordinates.var(0).mean()) or 1.0
        changes = coordinates[step_rows + 1] - coordinates[step_rows]
        step_size = np.sqrt(np.square(changes).mean()) / deviation or 1.0
        cell_size = np.clip(2 * step_size, *CELL_SIZE_RANGE)
        self.knee.fill_(max(0.5 / step_size**2, MIN_KNEE) / cell_size)
        reduction = (
            np.eye(width)
            if width <= MAX_SLOW_FEATURE_INPUTS
            else rng.normal(size=(width, MAX_SLOW_FEATURE_INPUTS))
        )
        slow_features = reduction @ fit_slow_features(
            (scaled @ _to_tensor(reduction)).double(), step_rows
        )
        self.projection.copy_(
            _to_tensor(np.hstack([grid / (cell_size * deviation), slow_features]))
        )

    def forward(self, values: Tensor) -> Coordinates:
        projected = (self.scaler(values) @ self.projection).numpy()
        knee = float(self.knee)
        cells = np.rint(knee * np.arcsinh(projected[:, :GRID_AXIS_COUNT] / knee)).astype(np.int64)
        return Coordinates(cells, projected[:, GRID_AXIS_COUNT:])


def fit_slow_features(x: Tensor, step_rows: np.ndarray) -> np.ndarray:
    """Return the [values, 2] weights that maximize variance relative to step-to-step change."""
    x, width = x - x.mean(0), x.shape[1]
    changes = x[step_rows + 1] - x[step_rows]
    covariance, change_covariance = ((a.T @ a / len(a)).numpy() for a in (x, changes))
    change_covariance += (RIDGE * change_covariance.trace() / width or 1.0) * np.eye(width)
    _, weights = scipy.linalg.eigh(covariance, change_covariance)
    return np.pad(weights[:, ::-1][:, :2], [(0, 0), (0, max(2 - width, 0))])


def _to_tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))
