"""Estimates the magnitude of a game's rewards, so that training is independent of their unit.

The scale is the maximum absolute discounted reward sum within an episode. Two rules keep it
representative. A sum far above the scale counts only once a second episode has reached it. And a
scale that episodes have stopped reaching is replaced by that of the recent episodes.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.signal import lfilter

from mlagents_rcgvf.rollouts.segments import Episode, Segment

GAMMA = 0.99
MIN_RETURN_SPREAD = 0.1  # Relative to the scale: the spread at which returns rank episodes.
# The bonus must outweigh penalties, which discourage exploration, but not a positive reward.
POSITIVE_REWARD_SHARE = 0.25
SIMILARITY_RATIO = 2.0  # Magnitudes within this factor confirm each other.
OUTLIER_LIMIT = 4.0  # Relative to the scale: where an unconfirmed reward is clipped.
# The scale expires after this many episodes below it, and this multiple of the longest recent gap.
MIN_EXPIRY_EPISODES, EXPIRY_GAP_RATIO = 32, 4
GAP_DECAY = 0.99
MAX_EPISODE_STEPS = 1000  # A longer episode counts as one episode per this many steps.


@dataclass
class RewardRanges:
    """The [minimum, maximum] of each quantity, or [] before its first value."""

    step_rewards: list[float] = field(default_factory=list)
    running_sums: list[float] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    discounted_returns: list[float] = field(default_factory=list)
    episode_count: int = 0

    @property
    def magnitude(self) -> float:
        return max(map(abs, self.running_sums), default=0.0)


@dataclass
class EpisodeSums:
    step_count: int = 0
    total: float = 0.0
    discounted: float = 0.0  # Discounted from the first step.
    running: float = 0.0  # Discounted backwards from the latest step.
    is_outlier: bool = False


@dataclass
class Recurrence:
    """When the scale was reached. The clock counts only episodes whose return differs from the
    previous one's, so a sparse reward does not expire while all other episodes earn the same."""

    clock: int = 0
    previous_return: float = 0.0
    last_reached: int = 0
    longest_gap: float = 0.0
    candidate: float = 0.0  # A magnitude above the scale, which one more episode would confirm.
    candidate_time: int = 0


class RewardScale:
    def __init__(self) -> None:
        self._ranges = RewardRanges()
        self._recent = RewardRanges()  # Since the scale was last reached.
        self._recurrence = Recurrence()
        self._sums: WeakKeyDictionary[Episode, EpisodeSums] = WeakKeyDictionary()

    @property
    def scale(self) -> float:
        """The maximum absolute discounted reward sum, or 1.0 if all rewards were 0."""
        return self._ranges.magnitude or 1.0

    @property
    def bonus_scale(self) -> float:
        """The quantity that a signal's `strength` is a share of."""
        low, high = self._ranges.running_sums or (0, 0)
        return max(-low, POSITIVE_REWARD_SHARE * high) or 1.0

    @property
    def extrinsic_weight(self) -> float:
        """From 0 to 1: how far the game's reward distinguishes episodes.

        While all episodes have the same return, as with a step penalty before the first win, the
        critic's errors in predicting it would only add noise to the bonus. Until two episodes have
        ended, single steps are compared instead.
        """
        r = self._ranges
        ranges = (r.returns, r.discounted_returns) if r.episode_count > 1 else (r.step_rewards,)
        spread = max((bounds[1] - bounds[0] for bounds in ranges if bounds), default=0.0)
        return min(spread / (MIN_RETURN_SPREAD * self.scale), 1.0)

    def clip_outliers(self, reward: np.ndarray) -> np.ndarray:
        if self._recurrence.candidate <= SIMILARITY_RATIO * self.scale:
            return reward
        limit = np.float32(OUTLIER_LIMIT * self.scale)
        return reward.clip(-limit, limit)

    def update(self, segments: Sequence[Segment]) -> None:
        for segment in segments:
            sums = self._sums.setdefault(segment.episode, EpisodeSums())
            reward, start = segment.reward.astype(float), sums.step_count
            running, _ = lfilter([1], [1, -GAMMA], reward, zi=[GAMMA * sums.running])
            sums.step_count += len(reward)
            sums.total += float(reward.sum())
            sums.discounted += float(reward @ GAMMA ** np.arange(start, sums.step_count))
            sums.running = running[-1]
            magnitude = float(np.abs(running).max())
            sums.is_outlier = sums.is_outlier or not self._accept_magnitude(magnitude)
            if not sums.is_outlier:
                for ranges in self._ranges, self._recent:
                    _extend_range(ranges.step_rewards, reward.min(), reward.max())
                    _extend_range(ranges.running_sums, running.min(), running.max())
                    if segment.done_reached:
                        _extend_range(ranges.returns, sums.total)
                        _extend_range(ranges.discounted_returns, sums.discounted)
                        ranges.episode_count += 1
                if magnitude * SIMILARITY_RATIO >= self._ranges.magnitude:
                    self._record_recurrence()
            periods = start // MAX_EPISODE_STEPS, sums.step_count // MAX_EPISODE_STEPS
            if segment.done_reached or periods[0] != periods[1]:
                self._advance_clock(sums.total)
                if sums.is_outlier:
                    sums.is_outlier, sums.running = False, 0.0

    def state_dict(self) -> dict[str, Any]:
        return {
            "ranges": asdict(self._ranges),
            "recent": asdict(self._recent),
            "recurrence": asdict(self._recurrence),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._ranges = RewardRanges(**saved["ranges"])
        self._recent = RewardRanges(**saved["recent"])
        self._recurrence = Recurrence(**saved["recurrence"])

    def _accept_magnitude(self, magnitude: float) -> bool:
        """The first reward that distinguishes episodes needs no confirmation."""
        r = self._recurrence
        if magnitude <= SIMILARITY_RATIO * self._ranges.magnitude or self.extrinsic_weight < 1:
            return True
        if magnitude <= SIMILARITY_RATIO * r.candidate:
            r.last_reached = r.candidate_time
            return True
        r.candidate, r.candidate_time = magnitude, r.clock
        return False

    def _record_recurrence(self) -> None:
        r = self._recurrence
        r.longest_gap = max(r.clock - r.last_reached, GAP_DECAY * r.longest_gap)
        r.last_reached, self._recent = r.clock, RewardRanges()

    def _advance_clock(self, episode_return: float) -> None:
        r = self._recurrence
        r.clock += not math.isclose(episode_return, r.previous_return, rel_tol=1e-3)
        r.previous_return = episode_return
        timeout = max(MIN_EXPIRY_EPISODES, EXPIRY_GAP_RATIO * r.longest_gap)
        if r.clock - r.last_reached > timeout and self._recent.magnitude:
            r.candidate, r.candidate_time = self._ranges.magnitude, r.last_reached
            r.last_reached, r.longest_gap = r.clock, 0.0
            self._ranges, self._recent = self._recent, RewardRanges()


def _extend_range(bounds: list[float], *values: float) -> None:
    bounds[:] = float(min([*bounds, *values])), float(max([*bounds, *values]))
