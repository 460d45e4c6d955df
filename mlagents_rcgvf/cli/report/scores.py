"""Computes a report's figures for each run and variant, and ranks the variants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlagents_rcgvf.cli.compare.progress import STOPPED
from mlagents_rcgvf.cli.report import statistics
from mlagents_rcgvf.cli.report.runs import Run
from mlagents_rcgvf.metrics.events import Curve, Log
from mlagents_rcgvf.metrics.history import EpisodeHistory, ReturnHistory, SuccessHistory
from mlagents_rcgvf.metrics.targets import Target, is_at_least


class RunScore(NamedTuple):
    run: Run
    curves: dict[str, Curve]
    steps: int
    minutes: float
    final_return: float | None  # None if too few episodes ended.
    final_win_rate: float | None  # Also None if the game reports no success.
    steps_to_target: float  # Infinite if it was never reached.
    minutes_to_target: float
    is_held_at_end: bool
    corrupt_files: list[Path]


def score_run(run: Run, log: Log, target: Target | None) -> RunScore:
    def compute_final(history: EpisodeHistory) -> float | None:
        """A run that was stopped at its target was still improving, so older samples lag."""
        return history.get_latest_mean() if run.status == STOPPED else history.compute_final_mean()

    is_met = {}
    if target:
        means = target.create_history(log.scalars).means
        is_met = {step: is_at_least(mean, target.value) for step, mean in means.items()}
    first_step = next((step for step in is_met if is_met[step]), None)
    return RunScore(
        run,
        log.get_curves(),
        steps=max(log.minutes, default=0),
        minutes=max(log.minutes.values(), default=0.0),
        final_return=compute_final(ReturnHistory(log.scalars)),
        final_win_rate=compute_final(SuccessHistory(log.scalars)),
        steps_to_target=math.inf if first_step is None else first_step,
        minutes_to_target=math.inf if first_step is None else log.minutes[first_step],
        is_held_at_end=bool(is_met) and is_met[max(is_met)],
        corrupt_files=log.corrupt_files,
    )


@dataclass
class Variant:
    name: str
    scores: list[RunScore]

    @property
    def reached_count(self) -> int:
        return sum(math.isfinite(score.steps_to_target) for score in self.scores)

    def get_values(self, field: str) -> np.ndarray:
        """Return `field` of each run that has it."""
        return np.array([x for score in self.scores if (x := getattr(score, field)) is not None])

    def compute_median(self, field: str) -> float:
        """Over all runs, so it is infinite unless more than half of them reached the target."""
        return float(np.median(self.get_values(field)))


def uses_win_rate(variants: Sequence[Variant]) -> bool:
    """Return whether every variant has a final win rate."""
    return all(len(variant.get_values("final_win_rate")) for variant in variants)


def rank_variants(variants: Sequence[Variant], has_target: bool) -> list[Variant]:
    by_win_rate = uses_win_rate(variants)

    def compute_key(variant: Variant) -> tuple:
        finals = _get_final_costs(variant, by_win_rate)
        if has_target:
            reached_share = variant.reached_count / len(variant.scores)
            return variant.compute_median("steps_to_target"), -reached_share, sorted(finals)
        return np.median(finals, axis=0).tolist(), sorted(finals)

    return sorted(variants, key=compute_key)


def compare_with_first(variants: Sequence[Variant], has_target: bool) -> list[str]:
    """Describe how each of the ranked `variants` differs from the first."""
    best, *others = variants
    if not others:
        return [""]
    if has_target and not any(variant.reached_count for variant in variants):
        return ["no run reached the target"] * len(variants)
    alpha, by_win_rate = statistics.compute_alpha(len(variants)), uses_win_rate(variants)
    descriptions = ["ranked first"]
    for other in others:
        if not statistics.can_be_significant(len(best.scores), len(other.scores), alpha):
            seed_count = statistics.count_required_seeds(alpha)
            descriptions.append(f"too few seeds to tell (needs {seed_count} each)")
            continue
        first, second = (
            variant.get_values("steps_to_target").tolist()
            if has_target
            else _get_final_costs(variant, by_win_rate)
            for variant in (best, other)
        )
        p_value = statistics.compute_p_value(first, second)
        is_worse = sum((y > x) - (y < x) for x in first for y in second) > 0
        difference = "slower" if has_target else "lower"
        result = difference if is_worse and p_value < alpha else "could be luck"
        descriptions.append(f"{result} (p = {p_value:.2g})")
    return descriptions


def _get_final_costs(variant: Variant, by_win_rate: bool) -> list[tuple[float, ...]]:
    """Return a sort key for each run; lower is better. Returns break ties between win rates."""
    fields = ("final_win_rate", "final_return") if by_win_rate else ("final_return",)
    return [
        tuple(math.inf if (x := getattr(score, field)) is None else -x for field in fields)
        for score in variant.scores
    ]
