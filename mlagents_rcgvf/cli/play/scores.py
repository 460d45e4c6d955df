"""Summary statistics of evaluated episodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from mlagents_rcgvf.cli.play.episodes import Episode


class Estimate(NamedTuple):
    """A mean and its 95% confidence interval."""

    mean: float
    low: float
    high: float


def is_success_reported(episodes: Sequence[Episode]) -> bool:
    return any(episode.reported_success is not None for episode in episodes)


def estimate_win_rate(episodes: Sequence[Episode]) -> Estimate:
    win_count = sum(episode.won for episode in episodes)
    interval = stats.binomtest(win_count, len(episodes)).proportion_ci(method="wilson")
    return Estimate(win_count / len(episodes), *interval)


def estimate_return(episodes: Sequence[Episode]) -> Estimate:
    """Use Student's t interval, which is unbounded for a single episode."""
    returns = [episode.total_reward for episode in episodes]
    mean, count = float(np.mean(returns)), len(returns)
    margin = stats.t.ppf(0.975, count - 1) * stats.sem(returns) if count > 1 else np.inf
    return Estimate(mean, mean - margin, mean + margin)


def describe_incomplete_episodes(episodes: Sequence[Episode], step_limit: int) -> list[str]:
    """Return a sentence on truncated episodes and one on missing success values, if any."""
    sentences = []
    if count := sum(not episode.ended for episode in episodes):
        sentences.append(
            f"{count} had not ended at --episode-limit {step_limit}, and count with their "
            "return so far."
        )
    count = sum(episode.ended and episode.reported_success is None for episode in episodes)
    if count and is_success_reported(episodes):
        sentences.append(
            f"{count} ended without a matching /Success value, and count as won if they ended on "
            "a positive reward."
        )
    return sentences
