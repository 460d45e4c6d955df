"""The unfinished segments of many agents, in arrays that store a whole step in one write."""

from collections.abc import Hashable

import numba
import numpy as np


class AgentBuffers:
    """Each column is [agents, steps, ...], and grows on demand."""

    def __init__(self, horizon: int):
        self._horizon = horizon
        self._columns: dict[Hashable, np.ndarray] = {}
        self._free: list[int] = []
        self.lengths = np.zeros(0, np.int64)

    def allocate_slot(self) -> int:
        if not self._free:
            old = len(self.lengths)
            self.lengths = np.pad(self.lengths, (0, max(old, 1)))
            self._free = list(range(len(self.lengths) - 1, old - 1, -1))
        slot = self._free.pop()
        self.lengths[slot] = 0
        return slot

    def free_slot(self, slot: int) -> None:
        self._free.append(slot)

    def write(self, slots: np.ndarray, values: dict[Hashable, np.ndarray]) -> None:
        """Fill columns of the step after each slot's last finished one."""
        indices = self.lengths[slots]
        min_length = int(indices.max()) + 1
        for name, value in values.items():
            column = self._columns.get(name)
            if column is None:
                dtype = np.uint8 if value.ndim == 4 else value.dtype
                column = np.empty((0, 0, *value.shape[1:]), dtype)
            if len(column) < len(self.lengths) or column.shape[1] < min_length:
                column = self._columns[name] = self._grow_column(column, min_length)
            if column.dtype == np.uint8:
                flat = column.reshape(*column.shape[:2], -1)
                if _write_bytes(
                    flat, slots, indices, np.ascontiguousarray(value).reshape(len(indices), -1)
                ):
                    continue
                column = self._columns[name] = column / np.float32(255)
            column[slots, indices] = value

    def read(self, slot: int, name: Hashable, length: int) -> np.ndarray:
        return self._columns[name][slot, :length].copy()

    def _grow_column(self, column: np.ndarray, min_length: int) -> np.ndarray:
        agents, steps = column.shape[:2]
        capacity = (
            steps if steps >= min_length else min(max(2 * min_length, 128), self._horizon + 1)
        )
        grown = np.zeros((len(self.lengths), capacity, *column.shape[2:]), column.dtype)
        grown[:agents, :steps] = column
        return grown


@numba.njit(cache=True, fastmath={"reassoc", "nsz"})
def _write_bytes(
    column: np.ndarray, slots: np.ndarray, indices: np.ndarray, images: np.ndarray
) -> bool:
    """Store `images` as bytes. Return whether that was lossless, as it is for camera pixels."""
    for i in range(len(slots)):
        target, image = column[slots[i], indices[i]], images[i]
        inexact = 0
        for j in range(len(image)):
            level = image[j] * np.float32(255)
            byte = np.uint8(np.int32(level + np.float32(0.5)))
            target[j] = byte
            inexact += abs(level - np.float32(byte)) > np.float32(2e-5) * np.float32(byte > 0)
        if inexact:
            return False
    return True
