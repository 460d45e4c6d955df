"""Heat maps of visits and of the bonus, on two axes derived from the observations."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mlagents_rcgvf.diagnosis.heat_map import (
    compute_bin_indices,
    normalize_counts,
    render_heat_map,
    resize_grid,
    sum_by_bin,
)

STORED_BIN_COUNT = 128  # Per axis. Points are merged at this resolution, which bounds their number.
MAX_PENDING_POINTS = 50_000
MAX_DRAWN_BIN_COUNT = 30  # Per axis.
PANEL_SIZE, PANEL_GAP = 240, 14  # In pixels, like the margins.
LEFT_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 14, 24, 40
TITLES = "Where agents spend their time", "Where the bonus is paid"
VISITED_GRAY, BORDER_GRAY = 215, 150
MAX_BONUS_PERCENTILE = 95  # Of the bins with a positive bonus. It maps to the hottest color.


class SituationMap:
    def __init__(self) -> None:
        # Each row is x, y, the number of visits since the last image, and the sum of their bonus.
        self.points = np.empty((0, 4))
        self._pending: list[np.ndarray] = []
        self._pending_count = 0

    def add(self, positions: np.ndarray, bonus: np.ndarray) -> None:
        self._pending.append(np.column_stack([positions, np.ones(len(bonus)), bonus]))
        self._pending_count += len(bonus)
        if self._pending_count > MAX_PENDING_POINTS:
            self.merge_points()

    def merge_points(self) -> None:
        """Keep the first point of each fine bin, with the sums of all points in that bin."""
        if self._pending:
            points = np.concatenate([self.points, *self._pending])
            points = points[np.isfinite(points).all(1)]
            x, y = (_bin_values(points[:, axis], STORED_BIN_COUNT) for axis in (0, 1))
            _, first, bins = np.unique(
                y * STORED_BIN_COUNT + x, return_index=True, return_inverse=True
            )
            totals = [np.bincount(bins, points[:, column]) for column in (2, 3)]
            self.points = np.column_stack([points[first, :2], *totals])
            self._pending, self._pending_count = [], 0

    def pop_image(self, labels: Sequence[str]) -> Image.Image | None:
        """Render and reset the visits since the last image, if any. Earlier ones are gray."""
        self.merge_points()
        x, y, visits, bonus = self.points.T.copy()
        if not visits.any():
            return None
        self.points[:, 2:] = 0
        shape = _choose_bin_count(y), _choose_bin_count(x)
        rows, columns = shape[0] - 1 - _bin_values(y, shape[0]), _bin_values(x, shape[1])
        point_counts, visits, bonus = (
            sum_by_bin(rows, columns, shape, weights) for weights in (None, visits, bonus)
        )
        mean_bonus = (bonus / visits.clip(1)).clip(0)
        positive = mean_bonus[mean_bonus > 0]
        max_bonus = np.percentile(positive, MAX_BONUS_PERCENTILE) if len(positive) else 1
        bonus_heat = np.where(visits, (mean_bonus / max_bonus).clip(max=1), np.nan)

        background, size = _draw_axes(labels, x, y), (PANEL_SIZE, PANEL_SIZE)
        heat = np.full(background.shape, np.nan)
        for panel, grid in enumerate((normalize_counts(visits), bonus_heat)):
            left = _get_panel_left(panel)
            area = np.s_[TOP_MARGIN : TOP_MARGIN + PANEL_SIZE, left : left + PANEL_SIZE]
            background[area] = resize_grid(np.where(point_counts, VISITED_GRAY, 255), size)
            heat[area] = resize_grid(grid, size)
        return render_heat_map(background, heat)


def _bin_values(values: np.ndarray, bin_count: int) -> np.ndarray:
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return compute_bin_indices((values - low) / (high - low or 1), bin_count)


def _choose_bin_count(values: np.ndarray) -> int:
    """A grid world gets one bin per cell. More bins would leave gaps between the cells."""
    gaps = np.diff(np.unique(values))
    return round(min(gaps.sum() / gaps.min() + 1, MAX_DRAWN_BIN_COUNT)) if len(gaps) else 1


def _get_panel_left(panel: int) -> int:
    return LEFT_MARGIN + panel * (PANEL_SIZE + PANEL_GAP)


def _draw_axes(labels: Sequence[str], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a grayscale image of the titles, borders and axis labels."""
    image = Image.new("L", (_get_panel_left(2), TOP_MARGIN + PANEL_SIZE + BOTTOM_MARGIN), 255)
    draw, bottom = ImageDraw.Draw(image), TOP_MARGIN + PANEL_SIZE
    for panel, title in enumerate(TITLES):
        left = _get_panel_left(panel)
        draw.rectangle((left - 1, TOP_MARGIN - 1, left + PANEL_SIZE, bottom), outline=BORDER_GRAY)
        draw.text((left + PANEL_SIZE / 2, TOP_MARGIN / 2), title, 0, _load_font(), "mm")
    for line, (direction, label, values) in enumerate(zip(("Across", "Up"), labels, (x, y))):
        text = f"{direction}: {label}, from {values.min():.3g} to {values.max():.3g}"
        draw.text((LEFT_MARGIN, bottom + 12 + 16 * line), text, 0, _load_font(), "lm")
    return np.array(image)


@cache
def _load_font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")), 12)
