"""A mean return or a win rate at which a game counts as solved."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.metrics.history import ReturnHistory, SuccessHistory, SummaryHistory
from mlagents_rcgvf.metrics.summaries import Scalars


def is_at_least(value: float | None, threshold: float) -> bool:
    """Allows for rounding: TensorBoard stores float32, in which 1.7 is less than 1.7."""
    return value is not None and (
        value >= threshold or math.isclose(value, threshold, rel_tol=1e-6)
    )


class Target(NamedTuple):
    value: float
    is_win_rate: bool = False  # Otherwise it is a mean return.

    def __str__(self) -> str:
        return f"{100 * self.value:g}%" if self.is_win_rate else f"{self.value:g}"

    @property
    def metric_name(self) -> str:
        return "win rate" if self.is_win_rate else "mean return"

    @property
    def tag(self) -> str:
        return tags.WIN_RATE if self.is_win_rate else tags.RETURN

    def create_history(self, summaries: Mapping[int, Scalars]) -> SummaryHistory:
        return (SuccessHistory if self.is_win_rate else ReturnHistory)(summaries)


DEFAULT_WIN_TARGET = Target(0.8, is_win_rate=True)
DEFAULT_HOLD_STEPS = 20_000


def parse_target(text: str) -> Target:
    """Parse a mean return such as 1.5, or a win rate such as 80%. Raises ValueError."""
    is_win_rate = text.endswith("%")
    value = float(text.removesuffix("%"))
    if not math.isfinite(value) or (is_win_rate and not 0 < value <= 100):
        raise ValueError(f"target out of range: {text}")
    return Target(value / 100 if is_win_rate else value, is_win_rate)
