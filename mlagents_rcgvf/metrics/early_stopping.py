"""Ends training once every behavior has held its target."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlagents.trainers.stats import StatsPropertyType, StatsSummary, StatsWriter

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.metrics.events import read_log
from mlagents_rcgvf.metrics.summaries import Scalars, TrainerInfo, convert_summary
from mlagents_rcgvf.metrics.targets import Target, is_at_least

STEP_TAG = "Step"  # Set once for each trajectory: between updates, and after any summary.


@dataclass(frozen=True)
class StopRule:
    target: Target
    hold_steps: int = 0
    final_lessons: Mapping[str, int] = field(default_factory=dict)  # Required, by lesson tag.


class TargetTracker:
    """Tracks for how long one behavior's fair samples have met a target."""

    def __init__(self, rule: StopRule):
        self.rule, self.history = rule, rule.target.create_history({})
        self.streak_start: int | None = None  # The step since which every sample has met it.
        self.step = 0  # Of the last summary.
        self.is_solved = False  # Whether the last summary has completed `hold_steps`.
        self._is_final_lesson = not any(rule.final_lessons.values())

    def add_summary(self, step: int, scalars: Scalars) -> None:
        self.step, self.is_solved = step, False
        self.history.add_summary(step, scalars)
        if step in self.history.means:
            is_met = is_at_least(self.history.means[step], self.rule.target.value)
            if is_met and self._is_final_lesson:
                self.streak_start = self.streak_start or step
                self.is_solved = step >= self.streak_start + self.rule.hold_steps
            else:
                self.streak_start = None
        # This comes last, as the summary in which a lesson starts has the previous one's episodes.
        lessons = self.rule.final_lessons.items()
        self._is_final_lesson = all(scalars.get(tag, 0) >= number for tag, number in lessons)


@checked
class EarlyStoppingWriter(StatsWriter):
    """Calls `stop` once each behavior is solved or has passed its `max_steps`."""

    def __init__(self, run_path: Path, rule: StopRule | None):
        self._run_path, self._rule = run_path, rule
        self.trackers: dict[str, TargetTracker] = {}  # By behavior, like the next three.
        self.steps: dict[str, float] = {}
        self.max_steps: dict[str, int] = {}
        self._trainers: dict[str, TrainerInfo] = {}
        self.solved_behaviors: set[str] = set()
        self.has_stopped = False

    def get_rule(self, behavior: str) -> StopRule | None:
        return self._rule

    def is_solved(self) -> bool:
        return bool(self.solved_behaviors) and all(
            behavior in self.solved_behaviors or self.steps.get(behavior, 0) > max_steps
            for behavior, max_steps in self.max_steps.items()
        )

    def should_stop(self) -> bool:
        return self.is_solved()

    def stop(self) -> None:
        signal.raise_signal(signal.SIGINT)  # ML-Agents saves, as it does after Ctrl-C.

    def stop_once(self) -> None:
        if not self.has_stopped:
            self.has_stopped = True
            self.stop()

    @override
    def add_property(self, category: str, property_type: StatsPropertyType, value: Any) -> None:
        if property_type == StatsPropertyType.HYPERPARAMETERS:
            self.max_steps[category] = value["max_steps"]
            self._trainers[category] = TrainerInfo.from_settings(value)

    @override
    def write_stats(self, category: str, values: dict[str, StatsSummary], step: int) -> None:
        rule = self.get_rule(category)
        if rule is None or self.has_stopped:
            return
        if category not in self.trackers:
            self.trackers[category] = self._create_tracker(category, rule, step)
        tracker = self.trackers[category]
        tracker.add_summary(step, convert_summary(values, category, self._trainers[category]))
        if tracker.is_solved:
            self.solved_behaviors.add(category)

    @override
    def on_add_stat(self, category: str, key: str, value: float, aggregation: Any = None) -> None:
        if key == STEP_TAG:
            self.steps[category] = value
            if self.should_stop():
                self.stop_once()

    def _create_tracker(self, behavior: str, rule: StopRule, first_step: int) -> TargetTracker:
        """A resumed run is scored on all of its summaries, as it is in a report."""
        tracker = TargetTracker(rule)
        for step, scalars in read_log(self._run_path / behavior).scalars.items():
            if step < first_step:
                tracker.add_summary(step, scalars)
        return tracker
