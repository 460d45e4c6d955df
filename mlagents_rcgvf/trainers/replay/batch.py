"""Turns sampled segments into the rows that the networks are trained on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.rollouts.replay_buffer import ReplaySegment
from mlagents_rcgvf.rollouts.segments import create_layout
from mlagents_rcgvf.trainers.common.transitions import (
    Transitions,
    gather_column,
    gather_transitions,
    to_tensor,
)
from mlagents_rcgvf.trainers.replay.networks import ReplayNetworks


class ReplayBatch(NamedTuple):
    segments: Sequence[ReplaySegment]
    layout: Layout
    transitions: Transitions
    log_probs: Tensor  # [rows], under the policy that acted.
    action_mask: Tensor | None  # [rows, options], if any option is disallowed.
    memory: Tensor  # [segments, memory size]


def create_replay_batch(
    segments: Sequence[ReplaySegment],
    predecessors: Mapping[int, ReplaySegment],
    networks: ReplayNetworks,
) -> ReplayBatch:
    """`predecessors` maps an index in `segments` to the preceding segment of its episode.

    A stored memory comes from older weights. Running the current networks over the preceding
    segment (burn-in) replaces it with one that they would have computed themselves.
    """
    layout = create_layout(segments)
    memory = to_tensor(np.stack([segment.memory for segment in segments]))
    if predecessors:
        earlier = list(predecessors.values())
        initial = to_tensor(np.stack([segment.memory for segment in earlier]))
        memory[list(predecessors)] = networks.advance_memory(earlier, initial)
    mask = np.concatenate([segment.action_mask for segment in segments])
    return ReplayBatch(
        segments,
        layout,
        gather_transitions(segments, layout),
        gather_column(segments, layout, "log_prob"),
        to_tensor(mask) if mask.any() else None,
        memory,
    )
