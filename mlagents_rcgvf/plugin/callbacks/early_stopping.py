"""Saves and ends a run once each behavior has met its `stop_when`."""

from pathlib import Path

from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsSummary
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.metrics.early_stopping import EarlyStoppingWriter, StopRule
from mlagents_rcgvf.plugin.callbacks import Callback
from mlagents_rcgvf.settings.stopping import get_stop_settings

MAX_UNREPORTED_EPISODES = 100  # Before a warning that the game reports no wins.

logger = get_logger(__name__)


@checked
class EarlyStoppingCallback(EarlyStoppingWriter, Callback):
    def __init__(self, options: RunOptions):
        super().__init__(Path(options.checkpoint_settings.write_path), rule=None)
        self._options = options
        self._final_lessons = {
            tags.LESSON_PREFIX + name: len(parameter.curriculum) - 1
            for name, parameter in (options.environment_parameters or {}).items()
        }
        self._unreported_counts: dict[str, int] = {}  # Of episodes, by behavior.
        self._checked_behaviors: set[str] = set()  # They have reported wins, or had the warning.

    def get_rule(self, behavior: str) -> StopRule | None:
        settings = get_stop_settings(self._options.behaviors.get(behavior))
        if settings is None or self._options.checkpoint_settings.inference:
            return None
        return StopRule(settings.target, settings.hold_steps, self._final_lessons)

    def stop(self) -> None:
        """Only log, since a trainer's thread may be the caller. `on_steps` ends the run."""
        for behavior in sorted(self.solved_behaviors):
            target = self.trackers[behavior].rule.target
            logger.info(
                f"{behavior} has held a {target.metric_name} of at least {target}, so stop_when "
                "ends the run."
            )

    def on_steps(self, step_infos: list[EnvironmentStep]) -> None:
        if self.has_stopped:
            raise KeyboardInterrupt  # `TrainerController.start_learning` then saves and returns.

    @override
    def write_stats(self, category: str, values: dict[str, StatsSummary], step: int) -> None:
        super().write_stats(category, values, step)
        tracker = self.trackers.get(category)
        if tracker and tracker.rule.target.is_win_rate and category not in self._checked_behaviors:
            self._warn_if_wins_are_missing(category, values)

    def _warn_if_wins_are_missing(self, behavior: str, values: dict[str, StatsSummary]) -> None:
        count = values.get(tags.EPISODE_LENGTH, StatsSummary.empty()).num
        self._unreported_counts[behavior] = count = self._unreported_counts.get(behavior, 0) + count
        if tags.find_success_tag(values, behavior):
            self._checked_behaviors.add(behavior)
        elif count >= MAX_UNREPORTED_EPISODES:
            self._checked_behaviors.add(behavior)
            logger.warning(
                f"{behavior}: stop_when.win_rate cannot be met, as the game reports no wins. "
                f"Record 1 or 0 in a statistic named {behavior}/Success as each episode ends, or "
                "use stop_when.mean_return."
            )
