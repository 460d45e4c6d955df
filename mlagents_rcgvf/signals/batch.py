"""Segments as the tensors that a signal reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.rollouts.segments import Segment, create_layout, gather_observations
from mlagents_rcgvf.rollouts.tensors import map_float_rows
from mlagents_rcgvf.signals.model import Model

MAX_INPUT = 1e30  # Leaves room in float32 for sums and differences.


class Batch(NamedTuple):
    segments: Sequence[Segment]
    layout: Layout
    inputs: list[Tensor]  # Each [rows, ...], unscaled.
    actions: Tensor  # [steps, continuous actions + options of all branches]

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.actions.device)


def create_batch(segments: Sequence[Segment], model: Model) -> Batch:
    obs = [gather_observations(segments, i, model.device) for i in model.sensor_indices]
    inputs = map_float_rows(model.networks.inputs.gather, obs)
    discrete = np.concatenate([segment.discrete for segment in segments])
    parts = [np.concatenate([segment.continuous for segment in segments])]
    parts += [discrete[:, i, None] == np.arange(n) for i, n in enumerate(model.branches)]
    return Batch(
        segments,
        create_layout(segments),
        [x.nan_to_num_(0).clamp_(-MAX_INPUT, MAX_INPUT) for x in inputs],
        torch.as_tensor(np.concatenate(parts, 1, dtype=np.float32), device=model.device),
    )
