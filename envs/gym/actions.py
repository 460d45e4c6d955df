"""From ML-Agents' continuous and discrete actions to the elements of a Gymnasium space."""

from typing import Any

import numpy as np
from gymnasium import spaces
from mlagents_envs.base_env import ActionSpec

from rcgvf_envs.batched import EnvError
from rcgvf_envs.gym.nesting import assemble, leaves


class ActionDecoder:
    """Boxes take their values from the continuous action, all other leaves a branch for each."""

    def __init__(self, space: spaces.Space):
        self._space = space
        self._leaves: list[tuple[Any, slice]] = []
        size, branches = 0, list[int]()
        for _, leaf in leaves(space, "action"):
            if isinstance(leaf, spaces.Box):
                if not _is_bounded(leaf):
                    raise EnvError(
                        f"The action space {leaf} is unbounded, so ML-Agents' actions of -1 to 1 "
                        "cannot be scaled to it. Give it the bounds of the actions that make "
                        "sense in the task, as in Box(-1, 1)."
                    )
                start, size = size, size + leaf.low.size
                self._leaves.append((leaf, slice(start, size)))
            else:
                start = len(branches)
                branches += _branches(leaf)
                self._leaves.append((leaf, slice(start, len(branches))))
        self.spec = ActionSpec(size, tuple(branches))

    def decode(self, continuous: np.ndarray, discrete: np.ndarray) -> list[Any]:
        """One action for each agent."""
        batches = [
            _scale(leaf, continuous[:, columns])
            if isinstance(leaf, spaces.Box)
            else _offset(leaf, discrete[:, columns])
            for leaf, columns in self._leaves
        ]
        if self._leaves[0][0] is self._space:
            return batches[0]
        return [assemble(self._space, iter(values)) for values in zip(*batches)]


def _is_bounded(space: spaces.Box) -> bool:
    """A bound near the limit of float32 or int32, or beyond it, is a placeholder for infinity."""
    limit = 1e38 if np.issubdtype(space.low.dtype, np.floating) else np.iinfo(np.int32).max
    bounds = np.array([space.low, space.high], np.float64)
    return space.is_bounded() and bool((np.abs(bounds) < limit).all())


def _branches(space: Any) -> list[int]:
    if isinstance(space, spaces.MultiBinary):
        return [2] * spaces.flatdim(space)
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()


def _offset(space: Any, choices: np.ndarray) -> list[Any]:
    values = choices.reshape(-1, *space.shape) + getattr(space, "start", 0)
    if isinstance(space, spaces.Discrete):
        return values.tolist()
    return list(values.astype(space.dtype))


def _scale(space: spaces.Box, unit: np.ndarray) -> list[Any]:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    values = (high + low) / 2 + (high - low) / 2 * unit.reshape(-1, *space.shape)
    if not np.issubdtype(space.low.dtype, np.floating):
        values = np.rint(values)
    return [np.asarray(value) for value in np.clip(values, low, high).astype(space.dtype)]
