"""The rollout buffer: contiguous storage for the samples of the next update."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.rollouts.tensors import map_tensors, to_float

DEFAULT_ROW_COUNT = 16_384  # Holds ML-Agents' default `buffer_size` of 10,240.

C = TypeVar("C")


@dataclass(frozen=True)
class Samples(Generic[C]):
    """Training rows, in windows that a recurrent network can start from a stored state."""

    columns: C  # A named tuple of tensors [rows, ...], or of lists of them.
    windows: np.ndarray  # [W, length] row indices.
    padding_mask: np.ndarray  # [W, length]; false for padding.
    states: Tensor  # [W, state size]

    @property
    def step_rows(self) -> np.ndarray:
        return self.windows[self.padding_mask]

    def select_windows(self, window_indices: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Return the row indices, padding mask and initial states of some windows."""
        padding_mask = self.padding_mask[window_indices]
        length = padding_mask.any(0).sum()  # Short episodes leave whole columns of padding.
        rows, mask, indices = (
            torch.as_tensor(x, device=self.states.device)
            for x in (
                self.windows[window_indices, :length],
                padding_mask[:, :length],
                window_indices,
            )
        )
        return rows, mask, self.states.index_select(0, indices)


class RolloutBuffer(Generic[C]):
    """Collects samples in columns whose memory is reused between updates."""

    def __init__(self, expected_row_count: int = DEFAULT_ROW_COUNT):
        self._expected_row_count = expected_row_count
        self._columns: C | None = None
        self._row_count = 0
        self._windows: list[tuple[np.ndarray, np.ndarray, Tensor]] = []

    def __len__(self) -> int:
        return self._row_count

    def add(self, samples: Samples[C]) -> None:
        start = self._row_count

        def append(column: Tensor, new: Tensor) -> Tensor:
            self._row_count = stop = start + len(new)
            if column.dtype != new.dtype:
                column, new = to_float(column), to_float(new)
            if len(column) < stop:
                # Growing in few steps keeps the copies small relative to the final size.
                capacity = max(stop * 3 // 2, min(self._expected_row_count, 8 * stop))
                old, column = column, column.new_empty(capacity, *column.shape[1:])
                column[:start] = old[:start]
            column[start:stop] = new
            return column

        columns = self._columns or map_tensors(lambda column: column[:0], samples.columns)
        self._columns = map_tensors(append, columns, samples.columns)
        self._windows.append((samples.windows + start, samples.padding_mask, samples.states))

    def pop_samples(self) -> Samples[C]:
        """Return everything added since the last call. It is valid until the next `add`."""
        assert self._columns is not None
        columns = map_tensors(lambda column: column[: self._row_count], self._columns)
        windows, mask, states = zip(*self._windows)
        self._row_count, self._windows = 0, []
        return Samples(columns, np.concatenate(windows), np.concatenate(mask), torch.cat(states))
