"""Segments as tensors with one row for each row of a `Layout`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from mlagents.torch_utils import default_device, torch
from mlagents.trainers.buffer import AgentBuffer, BufferKey
from mlagents.trainers.trajectory import ObsUtil
from torch import Tensor

from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.rollouts.segments import Segment, gather_observations
from mlagents_rcgvf.rollouts.tensors import to_float


class Transitions(NamedTuple):
    """In the last row of a segment, only `obs` is meaningful."""

    obs: list[Tensor]
    continuous: Tensor
    discrete: Tensor
    reward: Tensor
    done: Tensor

    def select_observations(self, rows: Tensor) -> list[Tensor]:
        return [to_float(obs.index_select(0, rows)) for obs in self.obs]

    def to_agent_buffer(self, rows: Tensor) -> AgentBuffer:
        """Return `rows` in the form that stock reward signals and normalizers read."""
        fields = {
            BufferKey.CONTINUOUS_ACTION: self.continuous[rows],
            BufferKey.DISCRETE_ACTION: self.discrete[rows],
            BufferKey.ENVIRONMENT_REWARDS: self.reward[rows],
            BufferKey.DONE: self.done[rows],
            BufferKey.MASKS: self.reward.new_ones(len(rows)),
        }
        pairs = zip(self.select_observations(rows), self.select_observations(rows + 1))
        for i, (obs, next_obs) in enumerate(pairs):
            fields |= {ObsUtil.get_name_at(i): obs, ObsUtil.get_name_at_next(i): next_obs}
        buffer = AgentBuffer()
        for key, values in fields.items():
            buffer[key] = values.cpu().numpy().view(ArrayField)
        return buffer


class ArrayField(np.ndarray):
    """An array with the interface of `AgentBufferField`, which is a list of rows."""

    def to_ndarray(self) -> np.ndarray:
        return np.asarray(self)


def to_tensor(array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, device=default_device())


def gather_column(rollouts: Sequence[Segment], layout: Layout, name: str) -> Tensor:
    return layout.to_rows(to_tensor(np.concatenate([getattr(r, name) for r in rollouts])))


def gather_transitions(rollouts: Sequence[Segment], layout: Layout) -> Transitions:
    done = layout.fill_steps(0, np.array([rollout.done_reached for rollout in rollouts]))
    names = "continuous", "discrete", "reward"
    return Transitions(
        obs=[
            gather_observations(rollouts, i, default_device()) for i in range(len(rollouts[0].obs))
        ],
        done=layout.to_rows(to_tensor(done)),
        **{name: gather_column(rollouts, layout, name) for name in names},
    )
