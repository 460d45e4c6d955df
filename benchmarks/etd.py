"""ETD's bonus in place of ours, so that a signal can be judged apart from its learner.

After Jiang et al., *Episodic Novelty Through Temporal Distance* (ICLR 2025). A step is paid the
least learned distance from an earlier observation of its episode. The scale, the game's unit and
the fade stay those of `rc_gvf`, and so do the settings `strength` and `gamma`. The network reads
vectors only, and is not saved, so a resumed run learns it anew.

As a program, this is one run of `rcgvf compare`. A study with `program: etd` starts its runs so.
"""

from collections.abc import Sequence
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlagents_rcgvf.cli.compare import learn
from mlagents_rcgvf.core.gradients import (
    apply_gradients,
    backpropagate,
    create_adam,
    shuffle_batches,
)
from mlagents_rcgvf.rollouts.segments import Episode, Segment
from mlagents_rcgvf.signals import provider
from mlagents_rcgvf.signals.batch import create_batch
from mlagents_rcgvf.signals.signal import Signal, SignalOutput, SignalState, scale_bonus

# The authors' values for MiniGrid.
FEATURES, HIDDEN, EMBEDDING = 64, 256, 64
ROLLOUT, BATCH, EPOCHS = 8192, 512, 4
LEARNING_RATE, MAX_GRAD_NORM, DISCOUNT = 3e-4, 0.5, 0.99


@numba.njit(cache=True, nogil=True)
def _steepest(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """argmax over k of x[i, k] - y[j, k], without building the array of all differences."""
    indices = np.zeros((len(x), len(y)), np.int64)
    most = np.empty(len(y), x.dtype)
    columns = np.ascontiguousarray(y.T)
    for i in range(len(x)):
        most[:] = -np.inf
        for k in range(x.shape[1]):
            for j in range(len(y)):
                gap = x[i, k] - columns[k, j]
                indices[i, j] = k if gap > most[j] else indices[i, j]
                most[j] = max(gap, most[j])
    return indices


def distances(x: Tensor, y: Tensor) -> Tensor:
    """d[i, j] from x[i] to y[j]: the first half's largest drop, plus the second's distance."""
    (x_one, x_two), (y_one, y_two) = x.chunk(2, 1), y.chunk(2, 1)
    k = torch.from_numpy(_steepest(x_one.detach().numpy(), y_one.detach().numpy()))
    return (x_one.gather(1, k) - y_one.T.gather(0, k)).relu() + torch.cdist(x_two, y_two)


def future_offsets(remaining: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each entry, a geometric number of steps from 1 to `remaining`."""
    share = (1 - DISCOUNT**remaining) * rng.random(len(remaining))
    return np.ceil(np.log1p(-share) / np.log(DISCOUNT)).astype(int).clip(1, remaining)


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU()]


class TemporalDistance(nn.Module):
    def __init__(self, inputs: int):
        super().__init__()
        self.trunk = nn.Sequential(*_layer(inputs, HIDDEN), *_layer(HIDDEN, FEATURES))
        self.embedding = nn.Sequential(*_layer(FEATURES, HIDDEN), nn.Linear(HIDDEN, EMBEDDING))
        self.potential = nn.Sequential(*_layer(FEATURES, HIDDEN), nn.Linear(HIDDEN, 1))

    def forward(self, obs: Tensor) -> Tensor:
        return self.embedding(self.trunk(obs))

    def loss(self, obs: Tensor, future: Tensor) -> Tensor:
        """Symmetric InfoNCE: row i of `future` came after row i of `obs`."""
        features, right = self.trunk(future), torch.arange(len(obs))
        logits = self.potential(features).T - distances(self(obs), self.embedding(features))
        return (F.cross_entropy(logits, right) + F.cross_entropy(logits.T, right)) / 2


class ETDSignal(Signal):
    def __init__(self, name: str, spec: Any, settings: Any, seed: int, device: Any = "cpu"):
        super().__init__(name, spec, settings, seed, device)
        (sensor,) = self.net.inputs.sensors
        self.distance = TemporalDistance(*sensor.shape)
        self._adam = create_adam(self.distance.parameters(), LEARNING_RATE)
        self._rng = np.random.default_rng(seed)
        # Each episode's observations so far, and their embeddings by today's network.
        self._observations: WeakKeyDictionary[Episode, list[Tensor]] = WeakKeyDictionary()
        self._embeddings: WeakKeyDictionary[Episode, Tensor] = WeakKeyDictionary()
        self._rollout: dict[Episode, list[Tensor]] = {}  # The part that is not trained on yet.

    @torch.no_grad()
    def observe_segments(
        self, segments: Sequence[Segment], states: Sequence[SignalState]
    ) -> SignalOutput:
        batch = create_batch(segments, self.model)
        (inputs,), slices = batch.inputs, batch.layout.get_row_slices()
        bonuses = [self._add(s.episode, inputs[rows]) for s, rows in zip(segments, slices)]
        bonus = torch.cat(bonuses).double()
        self.net.bonus.add(bonus.mean(), len(bonus))
        self.net.steps += len(bonus)
        scaled = scale_bonus(bonus, float(self.net.bonus.mean))
        return SignalOutput(scaled.float().numpy(), [], list(states), {})

    def _add(self, episode: Episode, obs: Tensor) -> Tensor:
        """The bonus of each step of a segment, whose first row is the last one's last."""
        self._rollout.setdefault(episode, [obs[:1]]).append(obs[1:])
        earlier = self._observations.setdefault(episode, [obs[:1]])
        if episode not in self._embeddings:
            self._embeddings[episode] = self.distance(torch.cat(earlier))
        earlier.append(obs[1:])
        old, new = self._embeddings[episode], self.distance(obs[1:])
        self._embeddings[episode] = trail = torch.cat([old, new])
        later = torch.arange(len(trail))[:, None] >= len(old) + torch.arange(len(new))
        return distances(trail, new).masked_fill(later, torch.inf).amin(0)

    def optimize_predictor(self) -> float | None:
        lengths = np.array([sum(map(len, parts)) for parts in self._rollout.values()])
        if (lengths - 1).sum() < ROLLOUT:
            return None
        obs = torch.cat([part for parts in self._rollout.values() for part in parts])
        remaining = np.repeat(lengths.cumsum() - 1, lengths) - np.arange(len(obs))
        rows = remaining.nonzero()[0]
        futures = rows + future_offsets(remaining[rows], self._rng)
        losses = apply_gradients(
            self._adam,
            shuffle_batches(len(rows), len(rows) // BATCH, EPOCHS, self._rng),
            lambda i: backpropagate(self.distance.loss(obs[rows[i]], obs[futures[i]])),
            MAX_GRAD_NORM,
        )
        self._rollout.clear()
        self._embeddings.clear()
        return float(np.mean(losses))


if __name__ == "__main__":
    with patch.object(provider, "Signal", ETDSignal):
        learn.main()
