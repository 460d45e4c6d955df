"""Mean returns and win rates over fair samples of episodes. Every score of a run uses these.

A summary holds the episodes that ended since the previous one. Wins may end long before losses time
out, so it can hold mostly short episodes, or a burst of long ones. A sample of consecutive
summaries is fair if the lengths of its episodes add up to about the steps taken meanwhile, and
those steps are at least as many as the steps of the episodes that were still running.
"""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.metrics.summaries import MIN_EPISODES, Scalars, get_count

# The steps of a sample's episodes, divided by the steps taken meanwhile.
MIN_STEP_RATIO, MAX_STEP_RATIO = 0.8, 1.25
FINAL_STEP_SHARE, FINAL_SUMMARY_COUNT = 0.1, 3
# An unfair sample is extended by one summary, or by this share of its earlier extensions if that is
# more. A search therefore has few iterations even if no sample is fair.
SEARCH_GROWTH = 0.1


class Totals(NamedTuple):
    """Cumulative sums up to the summary at `step`."""

    step: int = 0
    actor_steps: float = 0.0  # Excludes the steps of an explorer.
    episode_count: float = 0.0
    episode_steps: float = 0.0
    value_sum: float = 0.0
    min_sample_steps: float = 0.0  # Of a fair sample that ends here. Not cumulative.


class EpisodeHistory:
    """Means of one value per episode. Each pools the fewest summaries that are a fair sample."""

    def __init__(self) -> None:
        self.means: dict[int, float] = {}  # By step, for each summary that ends a fair sample.
        self._totals = [Totals()]
        # (actor steps at which it expires, steps in running episodes), in decreasing order of the
        # second value: a sliding-window maximum.
        self._running_steps: deque[tuple[float, float]] = deque()

    def add_totals(
        self, step: int, actor_steps: float, count: float, episode_steps: float, value_sum: float
    ) -> None:
        """Add the sums over the interval from the previous call to `step`."""
        previous = self._totals[-1]
        actor_steps += previous.actor_steps
        episode_steps += previous.episode_steps
        self._totals.append(
            Totals(
                step,
                actor_steps,
                previous.episode_count + count,
                episode_steps,
                previous.value_sum + value_sum,
                self._update_min_sample_steps(actor_steps, episode_steps),
            )
        )
        end = len(self._totals) - 1
        if (mean := self._find_mean(end - 1, end)) is not None:
            self.means[step] = mean

    def get_latest_mean(self) -> float | None:
        """Return the mean of the last fair sample, or None if there has been none."""
        return next(reversed(self.means.values()), None)

    def compute_mean_since(self, step: int, min_episodes: int) -> float | None:
        """Return the mean of all episodes after the summary at `step`, if that sample is fair."""
        start = self._totals[bisect_left(self._totals, step, key=attrgetter("step"))]
        return _compute_fair_mean(start, self._totals[-1], min_episodes)

    def compute_final_mean(self) -> float | None:
        """Return the mean over the last tenth of the run, which varies less than one summary."""
        for end in reversed(range(1, len(self._totals))):
            start_step = (1 - FINAL_STEP_SHARE) * self._totals[end].step
            start = bisect_right(self._totals, start_step, key=attrgetter("step")) - 1
            mean = self._find_mean(max(min(start, end - FINAL_SUMMARY_COUNT), 0), end)
            if mean is not None:
                return mean
        return None

    def _update_min_sample_steps(self, actor_steps: float, episode_steps: float) -> float:
        """Agents that start together time out together, and a sample must span that period."""
        window, running_steps = self._running_steps, actor_steps - episode_steps
        while window and window[-1][1] <= running_steps:
            window.pop()
        window.append((actor_steps + running_steps, running_steps))
        while window and window[0][0] < actor_steps:
            window.popleft()
        return window[0][1] if window else 0.0

    def _find_mean(self, max_start: int, end: int) -> float | None:
        """Return the mean of the shortest fair sample from an index <= `max_start` to `end`."""
        last = self._totals[end]
        for field, minimum in (
            ("actor_steps", last.min_sample_steps),
            ("episode_count", MIN_EPISODES),
        ):
            limit = getattr(last, field) - minimum
            max_start = (
                bisect_right(self._totals, limit, 0, max_start + 1, key=attrgetter(field)) - 1
            )
        start = max_start
        while start >= 0:
            mean = _compute_fair_mean(self._totals[start], last, MIN_EPISODES)
            if mean is not None or start == 0:
                return mean
            start = max(start - 1 - int(SEARCH_GROWTH * (max_start - start)), 0)
        return None


def _compute_fair_mean(start: Totals, end: Totals, min_episodes: int) -> float | None:
    steps, count = end.actor_steps - start.actor_steps, end.episode_count - start.episode_count
    episode_steps = end.episode_steps - start.episode_steps
    is_balanced = MIN_STEP_RATIO * steps <= episode_steps <= MAX_STEP_RATIO * steps
    if is_balanced and steps >= end.min_sample_steps and count >= min_episodes:
        return (end.value_sum - start.value_sum) / count
    return None


class SummaryHistory(EpisodeHistory):
    """Reads `tag` from summaries. `start_step` is the start of the first summary's period."""

    tag: str

    def __init__(self, summaries: Mapping[int, Scalars], start_step: int = 0):
        super().__init__()
        self._step = start_step
        self._pending_actor_steps = 0.0  # Since the last summary that had episodes.
        self._episode_length: float | None = None
        for step, scalars in summaries.items():
            self.add_summary(step, scalars)

    def add_summary(self, step: int, scalars: Scalars) -> None:
        actor_share = 1 - scalars.get(tags.EXPLORER_STEP_SHARE, 0)
        self._pending_actor_steps += (step - self._step) * actor_share
        self._step = step
        # A length is logged when its episode ends, which can be one summary before its return.
        if tags.EPISODE_LENGTH in scalars:
            self._episode_length = scalars[tags.EPISODE_LENGTH] + 1  # It omits the last step.
        if math.isfinite(scalars.get(self.tag, math.nan)):
            count, length = self._get_episode_count(scalars), self._episode_length
            steps, self._pending_actor_steps = self._pending_actor_steps, 0.0
            episode_steps = steps if length is None else count * length
            self.add_totals(step, steps, count, episode_steps, count * scalars[self.tag])

    def _get_episode_count(self, scalars: Scalars) -> float:
        return get_count(scalars, tags.RETURN)


class ReturnHistory(SummaryHistory):
    tag = tags.RETURN


class SuccessHistory(SummaryHistory):
    tag = tags.WIN_RATE

    def add_summary(self, step: int, scalars: Scalars) -> None:
        super().add_summary(step, scalars)
        if len(self._totals) == 1 and tags.EPISODE_LENGTH in scalars:
            self._pending_actor_steps = 0.0  # A game may gain the statistic before a --resume.
        # Simultaneous timeouts are logged in one summary, so the running steps peak before it.
        last = self._totals[-1]
        actor_steps = last.actor_steps + self._pending_actor_steps
        self._update_min_sample_steps(actor_steps, last.episode_steps)

    def _get_episode_count(self, scalars: Scalars) -> float:
        """A success is logged together with its episode's length, not with its return."""
        return scalars.get(tags.EPISODE_LENGTH + tags.COUNT_SUFFIX, get_count(scalars, tags.RETURN))
