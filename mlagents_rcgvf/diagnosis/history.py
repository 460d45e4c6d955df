"""The curves of one behavior that diagnosis reads."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from mlagents_rcgvf.diagnosis.series import Series
from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.metrics.history import ReturnHistory, SuccessHistory
from mlagents_rcgvf.metrics.summaries import Scalars, TrainerInfo

MIN_RETURN, MAX_RETURN = tags.RETURN + tags.MIN_SUFFIX, tags.RETURN + tags.MAX_SUFFIX
COVERAGE_TAGS, RECENT_COVERAGE_TAGS = (
    (f"RC-GVF/{name}", f"RC-RND/{name}") for name in ("Coverage", "Recent Coverage")
)
USED_TAGS = {
    *(tags.RETURN, tags.RETURN + tags.COUNT_SUFFIX, MIN_RETURN, MAX_RETURN),
    *(tags.EPISODE_LENGTH, tags.EPISODE_LENGTH + tags.COUNT_SUFFIX, tags.WIN_RATE),
    *(tags.EXPLORER_STEP_SHARE, tags.EXPLORER_SUCCESS, tags.EXPLORER_RETURN + tags.MAX_SUFFIX),
    *(tags.ENTROPY, tags.ELO, *COVERAGE_TAGS, *RECENT_COVERAGE_TAGS),
}


def select_used_scalars(scalars: Scalars) -> Scalars:
    """Return the scalars that `TrainingHistory` reads."""
    return {
        tag: value
        for tag, value in scalars.items()
        if tag in USED_TAGS or tag.startswith(tags.LESSON_PREFIX)
    }


class TrainingHistory:
    """Covers only the current lesson, since a lesson changes rewards and episode lengths."""

    def __init__(self, summaries: Mapping[int, Scalars], trainer: TrainerInfo, start_step: int = 0):
        """`start_step` is the step from which there are summaries."""
        self.trainer = trainer
        self.start_step = _find_lesson_start(summaries) or start_step
        self.end_step = max(summaries, default=0)
        self._summaries = {step: summaries[step] for step in summaries if step > self.start_step}

        # These three are means over fair samples.
        self.returns = Series.from_mapping(ReturnHistory(self._summaries, self.start_step).means)
        self.win_rates = Series.from_mapping(SuccessHistory(self._summaries, self.start_step).means)
        steps, lengths = self._get_series(tags.EPISODE_LENGTH)
        lengths = lengths + 1  # ML-Agents omits the last step.
        is_fair = np.isin(steps, self.returns.steps)
        self.lengths = Series(steps[is_fair], lengths[is_fair])

        # The others have one value for each summary.
        self.summary_lengths = Series(steps, lengths)
        self.summary_win_rates = self._get_series(tags.WIN_RATE)
        self.min_returns = self._get_extreme_returns(MIN_RETURN, min)
        self.max_returns = self._get_extreme_returns(MAX_RETURN, max)
        self.explorer_win_rates = self._get_series(tags.EXPLORER_SUCCESS)
        self.explorer_max_returns = self._get_series(tags.EXPLORER_RETURN + tags.MAX_SUFFIX)
        self.entropy = self._get_series(tags.ENTROPY)
        self.coverage = self._get_series(*COVERAGE_TAGS)
        self.recent_coverage = self._get_series(*RECENT_COVERAGE_TAGS)
        self.is_self_play = bool(self._get_series(tags.ELO))

    @property
    def step_count(self) -> int:
        return self.end_step - self.start_step

    @property
    def return_range(self) -> float:
        """The return of the best episode minus that of the worst."""
        return float(self.max_returns.values.max() - self.min_returns.values.min())

    @property
    def reports_wins(self) -> bool:
        return bool(self.summary_win_rates)

    @property
    def has_explorer(self) -> bool:
        return "explorer_share" in self.trainer.hyperparameter_names

    def _get_series(self, *alternative_tags: str) -> Series:
        """Return the finite values of the first tag that has any."""
        for tag in alternative_tags:
            values = {
                step: scalars[tag]
                for step, scalars in self._summaries.items()
                if math.isfinite(scalars.get(tag, math.nan))
            }
            if values:
                break
        return Series.from_mapping(values)

    def _get_extreme_returns(self, tag: str, select: Callable[[float, float], float]) -> Series:
        """A histogram lacks group rewards, so the mean may lie outside its range."""
        steps, means = self._get_series(tags.RETURN)
        extremes = [select(x, self._summaries[step].get(tag, x)) for step, x in zip(steps, means)]
        return Series(steps, np.array(extremes))


def _find_lesson_start(summaries: Mapping[int, Scalars]) -> int | None:
    """Return the step of the last summary in which a lesson number changed."""
    start_step = None
    lessons: dict[str, float] = {}
    for step, scalars in summaries.items():
        current = {tag: x for tag, x in scalars.items() if tag.startswith(tags.LESSON_PREFIX)}
        if any(lessons.get(tag, number) != number for tag, number in current.items()):
            start_step = step
        lessons |= current
    return start_step
