"""The per-episode charts of a trainer."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod

from mlagents_rcgvf.metrics.tags import EXPLORER_RETURN, EXPLORER_STEP_SHARE, GROUP_RETURN, RETURN
from mlagents_rcgvf.rollouts.segments import Episode, Segment
from mlagents_rcgvf.trainers.common.collector import Rollout


class EpisodeSums:
    """Sums values over the segments of each episode."""

    def __init__(self) -> None:
        self._sums: WeakKeyDictionary[Episode, Any] = WeakKeyDictionary()

    def add(self, segment: Segment, values: np.ndarray) -> np.ndarray:
        self._sums[segment.episode] = sums = self._sums.get(segment.episode, 0) + values
        return sums


class EpisodeStatistics:
    def __init__(self, trainer: Any):
        self._trainer = trainer
        self._returns, self._signal_returns = EpisodeSums(), EpisodeSums()
        self._has_group_rewards = False
        self._step_counts = [0, 0]  # Of the actor and the explorer, since the last summary.

    def report_step_share(self) -> None:
        (actor, explorer), self._step_counts = self._step_counts, [0, 0]
        if explorer:
            share = explorer / (actor + explorer)
            self._trainer.stats_reporter.add_stat(EXPLORER_STEP_SHARE, share)

    def add_rollout(self, rollout: Rollout) -> None:
        rewards = [rollout.steps[name] for name in ("reward", "group_reward")]
        self._has_group_rewards |= rewards[1].any()
        own, group = self._returns.add(rollout, np.array([x.sum() for x in rewards], float))
        trainer = self._trainer
        self._step_counts[rollout.is_explorer] += len(rollout)
        if rollout.done_reached and rollout.is_explorer:
            trainer.stats_reporter.add_stat(
                EXPLORER_RETURN, own + group, StatsAggregationMethod.HISTOGRAM
            )
        elif rollout.done_reached:
            trainer.stats_reporter.add_stat(RETURN, own, StatsAggregationMethod.HISTOGRAM)
            if self._has_group_rewards:
                trainer.stats_reporter.add_stat(
                    GROUP_RETURN, group, StatsAggregationMethod.HISTOGRAM
                )
            trainer.cumulative_returns_since_policy_update.append(float(own))
            trainer.reward_buffer.appendleft(float(own))

    def add_signal_rewards(self, rollout: Rollout, reward_sums: Mapping[str, float]) -> None:
        """`reward_sums` holds the sum over `rollout` for each key of `reward_signals`."""
        sums = self._signal_returns.add(rollout, np.array(list(reward_sums.values())))
        if rollout.done_reached:
            for name, total in zip(reward_sums, sums):
                label = self._trainer.mixer.providers[name].name.capitalize()
                self._trainer.stats_reporter.add_stat(f"Policy/{label} Reward", total)
