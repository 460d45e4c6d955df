"""Records of tensors with named fields, and observations that are stored as bytes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

MAX_SLICE_VALUES = 1_500_000


def map_tensors(function: Callable[..., Any], *records: Any) -> Any:
    """Apply `function` to the corresponding tensors of nested named tuples and lists."""
    first = records[0]
    if not isinstance(first, tuple | list):
        return function(*records)
    children = [map_tensors(function, *fields) for fields in zip(*records)]
    return children if isinstance(first, list) else type(first)(*children)


def to_float(obs: Tensor) -> Tensor:
    """Convert observations to float32. A uint8 value n represents n / 255."""
    return obs / 255 if obs.dtype == torch.uint8 else obs.float()


def map_float_rows(function: Callable[[list[Tensor]], Any], obs: Sequence[Tensor]) -> Any:
    """Apply a row-wise `function` to `obs` as floats. It may return a record of tensors.

    On a CPU, many large images are converted in slices, which stay in the cache.
    """
    slice_count = math.ceil(sum(x.numel() for x in obs) / MAX_SLICE_VALUES) if obs[0].is_cpu else 1
    if slice_count <= 1:
        return function([to_float(x) for x in obs])
    slices = zip(*(x.tensor_split(min(slice_count, len(x))) for x in obs))
    results = [function([to_float(x) for x in rows]) for rows in slices]
    return map_tensors(lambda *parts: None if parts[0] is None else torch.cat(parts), *results)


def concatenate_observations(tensors: Sequence[Tensor]) -> Tensor:
    """Concatenate along the first axis. The result is uint8 only if all `tensors` are."""
    mixed = len({tensor.dtype for tensor in tensors}) > 1
    return torch.cat([to_float(tensor) if mixed else tensor for tensor in tensors])
