"""Widens saved networks for added observations and actions, so that they act as before."""

import re
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.checkpoints.spec_changes import SpecChanges

INPUT_LAYER = re.compile(r"(_body_endoder\.(seq_)?|x_self_encoder\.seq_|^)layers\.0\.weight$")
PROCESSOR = re.compile(r"(?<=processors\.)\d+")
BRANCH = re.compile(r"_discrete_distribution\.branches\.\d+\.(weight|bias)$")
CONSTANTS = ("act_size_vector", "_deprecated")
NEW_OPTION_LOGIT = -4.0  # Relative to the mean of the old options: rare, but still explored.


def grow_network(
    saved: dict[str, Tensor], network: Any, changes: SpecChanges, embedding_sizes: list[int]
) -> dict[str, Tensor]:
    """Return `saved` in the shapes of `network`, as far as `changes` explain the differences.

    `embedding_sizes` holds the width of each current sensor in the observation encoder's output.
    """
    built = {key: tensor.cpu() for key, tensor in network.state_dict().items()}
    saved = {
        PROCESSOR.sub(lambda match: str(changes.sensor_indices[int(match[0])]), key): tensor
        for key, tensor in saved.items()
    }
    starts = np.cumsum([0, *embedding_sizes])
    values_by_sensor = dict(zip(changes.sensor_indices, changes.value_indices))
    columns = np.concatenate(
        [
            starts[i] + (np.arange(embedding_sizes[i]) if values is None else values)
            for i, values in values_by_sensor.items()
        ]
    )
    grown = dict(saved)
    for key, initial in built.items():
        old = saved.get(key)
        if any(part in key for part in CONSTANTS):
            grown[key] = initial
        elif BRANCH.search(key):
            grown[key] = _grow_branch(old, initial)
        elif "_continuous_distribution" in key:
            grown[key] = initial.clone() if "log_sigma" in key else torch.zeros_like(initial)
            if old is not None and old.dim() == initial.dim():
                grown[key][tuple(map(slice, old.shape))] = old
        elif old is None:
            if "processors." in key or "observation_encoder." in key:  # Of a new sensor.
                grown[key] = initial
        elif key.startswith("heads.") and old.shape[1:] == initial.shape[1:]:
            grown[key] = _grow_critic_heads(old, initial, changes.is_old_option)
        elif INPUT_LAYER.search(key) and old.shape[1] >= len(columns):
            # Any columns after the sensors' belong to the attention over entities.
            trailing = starts[-1] + np.arange(old.shape[1] - len(columns))
            if len(old) == len(initial) and (trailing < initial.shape[1]).all():
                grown[key] = torch.zeros_like(initial)
                grown[key][:, np.concatenate([columns, trailing])] = old
        elif ".normalizer.running_" in key and (processor := PROCESSOR.search(key)):
            # `running_variance` is a sum over `normalization_steps`, so new values start at 1.
            count = saved[f"{key.rpartition('.')[0]}.normalization_steps"]
            grown[key] = initial * count.item()
            grown[key][values_by_sensor[int(processor[0])]] = old
    return {key: grown[key] for key in built if key in grown} | grown


def _grow_branch(old: Tensor | None, initial: Tensor) -> Tensor:
    """A new branch chooses option 0, which by convention does nothing."""
    old = torch.zeros_like(initial[:1]) if old is None else old
    new_row = old.mean(0, keepdim=True) + NEW_OPTION_LOGIT * (old.dim() == 1)
    return torch.cat([old, new_row.expand(len(initial) - len(old), *old.shape[1:])])


def _grow_critic_heads(old: Tensor, initial: Tensor, is_old_option: list[bool]) -> Tensor:
    """Each of `replay_ac`'s two heads has a value, the options, and the continuous features."""
    old, grown = old.unflatten(0, (2, -1)), torch.zeros_like(initial).unflatten(0, (2, -1))
    rows = np.flatnonzero([True, *is_old_option, *[True] * old.shape[1]])
    grown[:, rows[: old.shape[1]]] = old
    return grown.flatten(0, 1)
