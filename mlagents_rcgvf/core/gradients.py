"""Shuffled minibatches and clipped gradient steps."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")


def select_adam_kernel(parameter: Tensor) -> dict[str, Any]:
    """Return Adam's options for a fused kernel, if torch has one for the device of `parameter`."""
    fused = parameter.is_cuda or (parameter.is_cpu and torch.__version__ >= "2.4")
    return {"fused": fused, "foreach": not fused}


def create_adam(parameters: Iterable[Tensor], learning_rate: float) -> torch.optim.Adam:
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    return torch.optim.Adam(trained, learning_rate, **select_adam_kernel(trained[0]))


def shuffle_batches(
    item_count: int, batch_count: int, epoch_count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield `batch_count` batches of indices per epoch. Each epoch holds each index once."""
    for _ in range(epoch_count):
        yield from np.array_split(rng.permutation(item_count), batch_count)


def apply_gradients(
    optimizer: torch.optim.Optimizer,
    batches: Iterable[np.ndarray],
    backward: Callable[[np.ndarray], T],
    max_grad_norm: float,
) -> list[T]:
    """Take one step per batch, and return the results of `backward`, which computes the gradient.

    A `max_grad_norm` of 0 disables clipping.
    """
    results, parameters = [], [p for group in optimizer.param_groups for p in group["params"]]
    for batch in batches:
        for parameter in parameters:
            parameter.grad = None
        results.append(backward(batch))
        if max_grad_norm:
            torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm, foreach=True)
        optimizer.step()
    return results


def backpropagate(loss: Tensor) -> float:
    loss.backward()
    return loss.item()
