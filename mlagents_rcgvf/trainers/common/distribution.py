"""The action distribution of an ML-Agents `ActionModel` without tanh squashing.

It replaces that class's own look-up of a probability, which is quadratic in the batch size.
"""

from functools import cached_property
from typing import NamedTuple

import torch
from mlagents.trainers.torch_entities.action_model import ActionModel
from mlagents.trainers.torch_entities.distributions import EPSILON
from torch import Tensor

# ML-Agents clips continuous actions to ±ACTION_SCALE, and divides them by it for the game.
ACTION_SCALE = 3


class Actions(NamedTuple):
    continuous: Tensor  # [N, continuous actions]
    discrete: Tensor  # [N, branches]
    log_probs: Tensor  # [N, continuous actions + branches]
    entropy: Tensor  # [N]


class ActionDistribution:
    MASKED_LOGIT = -1e8

    def __init__(self, model: ActionModel, encoding: Tensor, action_mask: Tensor | None):
        """`action_mask` [N, options of all branches] is true for disallowed options."""
        if not model.clip_action:
            raise ValueError("ActionDistribution does not support tanh_squash.")
        self._deterministic, self._empty = model._deterministic, encoding[:, :0]
        continuous, discrete = model._continuous_distribution, model._discrete_distribution
        self.normal = None if continuous is None else continuous(encoding)
        self.logits: list[Tensor] = []  # Per branch, [N, options].
        start = 0
        for branch in () if discrete is None else discrete.branches:
            logits = branch(encoding)
            if action_mask is not None:
                mask = action_mask[:, start : start + logits.shape[1]]
                logits = logits.masked_fill(mask, self.MASKED_LOGIT)
            start += logits.shape[1]
            self.logits.append(logits)

    @cached_property
    def probs(self) -> list[Tensor]:
        return [logits.softmax(1) for logits in self.logits]

    def replace_rows(self, is_replaced: Tensor, other: "ActionDistribution") -> None:
        """Take the rows where `is_replaced` [N] is true from `other`, before any sample."""
        rows = is_replaced[:, None]
        self.logits = [torch.where(rows, *pair) for pair in zip(other.logits, self.logits)]
        if self.normal is not None and other.normal is not None:
            self.normal.mean = torch.where(rows, other.normal.mean, self.normal.mean)
            self.normal.std = torch.where(rows, other.normal.std, self.normal.std)

    def sample(self, noise: Tensor) -> Actions:
        """`noise` is standard normal: [N, options of all branches + continuous actions]."""
        noise = noise * 0 if self._deterministic else noise
        indices = []
        for p in self.probs:  # The Gumbel-max trick: -log of a uniform number is exponential.
            branch_noise, noise = noise[:, : p.shape[1]], noise[:, p.shape[1] :]
            exponential = -(0.5 * (branch_noise * 0.5**0.5).erfc()).log().clamp(max=-1e-30)
            indices.append((p / exponential).argmax(1, True))
        continuous = self._empty
        if self.normal is not None:
            continuous = self.normal.mean + self.normal.std * noise
        return self.evaluate(continuous, join_columns(indices or [self._empty.long()]))

    def evaluate(self, continuous: Tensor, discrete: Tensor) -> Actions:
        log_probs, entropies = [], []
        if self.normal is not None:
            log_probs.append(self.normal.log_prob(continuous))
            entropies.append(self.normal.entropy()[:, 0])
        for i, probs in enumerate(self.probs):
            logs = (probs + EPSILON).log()
            log_probs.append(logs.gather(1, discrete[:, i, None]))
            entropies.append(-(probs * logs).sum(1))
        entropy = sum(entropies[1:], entropies[0])
        return Actions(continuous, discrete, join_columns(log_probs), entropy)


def join_columns(columns: list[Tensor]) -> Tensor:
    return torch.cat(columns, 1) if len(columns) > 1 else columns[0]
