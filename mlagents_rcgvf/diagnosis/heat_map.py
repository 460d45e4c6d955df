"""Bins and renders heat maps. A small palette keeps TensorBoard's event files small."""

import numpy as np
from PIL import Image

SHADE_COUNT = 16  # Of gray for the background, and of heat.
HEAT_COLORS = [(255, 226, 120), (247, 140, 50), (200, 40, 60), (80, 10, 90)]


def compute_bin_indices(fractions: np.ndarray, bin_count: int) -> np.ndarray:
    """`fractions` are from 0 to 1."""
    return np.minimum(fractions * bin_count, bin_count - 1).astype(np.intp)


def sum_by_bin(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], weights: np.ndarray | None = None
) -> np.ndarray:
    """Return a grid of `shape` with the sum of `weights`, or the number of points, in each bin."""
    return np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape)


def normalize_counts(counts: np.ndarray) -> np.ndarray:
    """Return the logarithms of `counts`, scaled from 0 to 1. A count of 0 gives NaN."""
    return np.where(counts, np.log(counts.clip(1)) / np.log(max(counts.max(), 2)), np.nan)


def resize_grid(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample `grid` to `shape` by nearest neighbor."""
    return grid[np.ix_(*(np.arange(new) * old // new for old, new in zip(grid.shape, shape)))]


def render_heat_map(background: np.ndarray, heat: np.ndarray, min_gray: int = 0) -> Image.Image:
    """Draw `heat` from yellow at 0 to purple at 1, and the gray `background` where it is NaN."""
    indices = np.where(
        np.isnan(heat),
        background.astype(int) * SHADE_COUNT // 256,
        SHADE_COUNT + (heat * (SHADE_COUNT - 1)).round(),
    )
    image = Image.fromarray(indices.astype(np.uint8))
    stops = np.arange(len(HEAT_COLORS))
    positions = np.linspace(0, stops[-1], SHADE_COUNT)
    colors = np.stack([np.interp(positions, stops, channel) for channel in zip(*HEAT_COLORS)], 1)
    grays = np.linspace((min_gray,) * 3, (255,) * 3, SHADE_COUNT)
    image.putpalette(np.vstack([grays, colors]).astype(np.uint8).tobytes())
    return image
