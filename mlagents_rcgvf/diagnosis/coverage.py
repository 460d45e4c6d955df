"""Counts distinct cells of a grid in fixed memory, by linear counting (Whang et al., 1990)."""

import math

import numpy as np

HASH_BITS = 20


class DistinctCellCounter:
    """The error is under 1% up to several million cells. It saturates at 14.5 million."""

    def __init__(self) -> None:
        self.bitmap = np.zeros(2**HASH_BITS, bool)

    def add(self, hashes: np.ndarray) -> None:
        self.bitmap[hashes] = True

    def estimate_count(self) -> int:
        zero_count = max(len(self.bitmap) - np.count_nonzero(self.bitmap), 1)
        return round(len(self.bitmap) * math.log(len(self.bitmap) / zero_count))


def hash_cells(cells: np.ndarray) -> np.ndarray:
    """Hash each row of `cells`, with the constants of SplitMix64."""
    hashes = np.zeros(len(cells), np.uint64)
    for column in cells.view(np.uint64).T:
        hashes = (hashes + column + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes ^= hashes >> np.uint64(31)
    return (hashes * np.uint64(0x94D049BB133111EB) >> np.uint64(64 - HASH_BITS)).astype(np.intp)
