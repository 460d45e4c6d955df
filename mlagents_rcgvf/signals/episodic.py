"""The episodic bonus: the feature distance from a step's result to the rest of its episode."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.core.episodic import EPISODIC_MEMORY_SIZE, compute_nearest_distances
from mlagents_rcgvf.rollouts.layout import Layout


class EpisodicBonus(NamedTuple):
    bonus: Tensor  # [steps]
    first_visits: Tensor  # [steps]: no earlier observation is much nearer than the previous one.
    memories: list[np.ndarray]  # Per segment, the features of its episode's latest observations.


def compute_episodic_bonus(
    layout: Layout, features: Tensor, memories: Sequence[np.ndarray]
) -> EpisodicBonus:
    """`features` is [rows, features], and `memories` holds each episode's earlier features."""
    features = features.cpu()
    points, distances, updated = features.numpy(), [], []
    for memory, rows in zip(memories, layout.get_row_slices()):
        visited = np.concatenate([memory, points[rows]])
        distances.append(compute_nearest_distances(visited, len(memory) + 1))
        updated.append(visited[-EPISODIC_MEMORY_SIZE:-1])  # The next segment repeats the last row.
    bonus = torch.from_numpy(np.concatenate(distances))
    step_distances = features.diff(dim=0).norm(dim=1)[layout.step_rows]
    return EpisodicBonus(bonus, bonus > step_distances / 2, updated)
