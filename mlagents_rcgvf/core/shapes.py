"""Compares the tensor shapes of two state dictionaries."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from torch import Tensor


class ShapeMismatch(NamedTuple):
    key: str
    saved: list[int] | None  # None if the key is absent.
    built: list[int] | None

    def __str__(self) -> str:
        saved, built = ("absent" if shape is None else shape for shape in (self.saved, self.built))
        return f"{self.key} was {saved} and is now {built}"


def find_shape_mismatches(
    saved: Mapping[str, Tensor], built: Mapping[str, Tensor]
) -> Iterator[ShapeMismatch]:
    for key in {**built, **saved}:
        old, new = (list(state[key].shape) if key in state else None for state in (saved, built))
        if old != new:
            yield ShapeMismatch(key, old, new)
