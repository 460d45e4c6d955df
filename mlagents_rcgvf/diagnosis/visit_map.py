"""A heat map of the agents' true positions in a Python environment.

ML-Agents passes only statistics from an environment to the trainer. Positions are sent among them,
and are removed before the statistics are converted to scalars.
"""

import random
from typing import Any

import numpy as np
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod, StatsSideChannel
from PIL import Image
from scipy.ndimage import correlate, maximum_filter

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.diagnosis.heat_map import (
    compute_bin_indices,
    normalize_counts,
    render_heat_map,
    resize_grid,
    sum_by_bin,
)
from rcgvf_envs.adapter import MLAgentsEnv
from rcgvf_envs.batched import BatchedEnv

MAP_TAG = "Environment/Visit Map"
POSITIONS_KEY, BACKGROUND_KEY = "rcgvf positions", "rcgvf backdrop"
MAX_SAMPLE_INTERVAL = 24  # Steps. Intervals are random, to avoid aliasing with episode lengths.
BIN_COUNT = 128
BLUR_SIZE = 5  # In bins.
IMAGE_SIZE = 320  # Pixels along the longer side.
BACKGROUND_AGENT_COUNT = 9
MIN_WALL_CONTRAST = 100  # Pixels this much darker than the median are drawn over the visits.
MIN_GRAY = 110  # Of the rendered background.


@checked
class MappedEnv(MLAgentsEnv):
    """Sends stats through `channel`, including the agents' positions if `env` provides them."""

    def __init__(self, env: BatchedEnv, channel: StatsSideChannel):
        super().__init__(env, self._send_stat)
        self._channel = channel
        self._random = random.Random(0)
        self._steps_until_sample = 1
        self._has_sent_background = False

    @override
    def step(self) -> None:
        super().step()
        self._steps_until_sample -= 1
        if self._steps_until_sample == 0 and (positions := self.env.positions()) is not None:
            self._steps_until_sample = self._random.randint(1, MAX_SAMPLE_INTERVAL)
            self._send_stat(POSITIONS_KEY, positions)
            if not self._has_sent_background:
                self._has_sent_background = True
                self._send_stat(BACKGROUND_KEY, render_background(self.env))

    def _send_stat(self, tag: str, value: Any) -> None:
        self._channel.stats[tag].append((value, StatsAggregationMethod.AVERAGE))


def render_background(env: BatchedEnv) -> np.ndarray:
    """Return the grayscale median of several agents' worlds, which keeps only the fixed walls."""
    images = []
    for agent in range(min(env.num_agents, BACKGROUND_AGENT_COUNT)):
        image = env.render(agent)
        if image is None:
            return np.full((IMAGE_SIZE, IMAGE_SIZE), 255.0)
        height, width = np.array(image.shape[:2]) * IMAGE_SIZE // max(image.shape[:2])
        images.append(np.array(Image.fromarray(image).convert("L").resize((width, height))))
    return np.median(images, axis=0)


class VisitMap:
    """Counts the visits since the last image."""

    def __init__(self) -> None:
        self.counts = np.zeros((BIN_COUNT, BIN_COUNT), np.int64)
        self.background = np.full((IMAGE_SIZE, IMAGE_SIZE), 255.0)

    def add(self, positions: np.ndarray) -> None:
        columns, rows = compute_bin_indices(positions, BIN_COUNT).T
        self.counts += sum_by_bin(rows, columns, (BIN_COUNT, BIN_COUNT))

    def pop_image(self) -> Image.Image | None:
        """Render the counts and reset them. Return None if there are none."""
        if not self.counts.any():
            return None
        counts, self.counts = self.counts, np.zeros_like(self.counts)
        gaps = [min(np.diff(np.flatnonzero(counts.any(axis))), default=1) for axis in (1, 0)]
        if max(gaps) > 1:  # In a grid world only cell centers are visited, so dilate them.
            counts = maximum_filter(counts, np.add(gaps, 1))
        else:
            counts = correlate(counts, np.ones((BLUR_SIZE, BLUR_SIZE)), mode="constant")
        heat = resize_grid(normalize_counts(counts), self.background.shape)
        heat[self.background < np.median(self.background) - MIN_WALL_CONTRAST] = np.nan
        return render_heat_map(self.background, heat, MIN_GRAY)
