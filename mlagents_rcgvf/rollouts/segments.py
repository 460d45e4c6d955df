"""A segment is a run of consecutive steps of one agent's episode, as arrays."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.rollouts.tensors import concatenate_observations


class Episode:
    """The identity that the segments of one episode share.

    State that spans segments is stored in a `WeakKeyDictionary` under this key, so it starts empty
    with each episode and is freed with it.
    """

    _counter = itertools.count()

    def __init__(self) -> None:
        self.serial_number = next(self._counter)  # Later episodes have higher numbers.


@dataclass
class Segment:
    obs: list[np.ndarray]  # Per sensor, [T + 1, ...]. A uint8 value n represents n / 255.
    continuous: np.ndarray  # [T, continuous actions]
    discrete: np.ndarray  # [T, branches]
    reward: np.ndarray  # [T], extrinsic.
    done_reached: bool = False
    interrupted: bool = False  # The episode was truncated by a step limit.
    episode: Episode = field(default_factory=Episode)

    def __len__(self) -> int:
        return len(self.reward)

    @property
    def terminal(self) -> bool:
        return self.done_reached and not self.interrupted


S = TypeVar("S", bound=Segment)


def create_layout(segments: Sequence[Segment]) -> Layout:
    return Layout([len(segment) for segment in segments])


def gather_observations(segments: Sequence[Segment], sensor: int, device: Any) -> Tensor:
    """Return the rows of one sensor for all segments."""
    rows = [torch.from_numpy(segment.obs[sensor]) for segment in segments]
    return concatenate_observations(rows).to(device)


def split_by_episode_order(segments: Sequence[S]) -> list[list[S]]:
    """Split into batches, where batch n holds the nth segment of each episode."""
    counts: Counter[Episode] = Counter()
    batches = defaultdict(list)
    for segment in segments:
        batches[counts[segment.episode]].append(segment)
        counts[segment.episode] += 1
    return list(batches.values())
