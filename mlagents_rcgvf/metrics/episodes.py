"""Accumulates the return and the length of each episode from a game's steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from mlagents_envs.base_env import DecisionSteps, TerminalSteps
from mlagents_envs.side_channel.stats_side_channel import EnvironmentStats

from mlagents_rcgvf.metrics.tags import find_success_tag


@dataclass
class EpisodeTotals:
    step_count: int = 0
    total_reward: float = 0.0  # Includes group rewards.


E = TypeVar("E", bound=EpisodeTotals)


class EpisodeAccumulator(Generic[E]):
    """For one behavior in one environment."""

    def __init__(self, start_episode: Callable[[int], E | None]):
        """`start_episode` receives an agent id. It may return None to skip that agent's step."""
        self._start_episode = start_episode
        self.running: dict[int, E] = {}  # By agent id.
        self.step_count = 0  # Of all episodes.

    def add_steps(self, decisions: DecisionSteps, terminals: TerminalSteps) -> dict[int, E]:
        """Return the episodes that ended, by their row in `terminals`."""
        ended = {}
        if len(terminals):
            for row, (agent, reward) in enumerate(_list_rewards(terminals)):
                if episode := self.running.pop(agent, None):
                    self._add_reward(episode, reward)
                    ended[row] = episode
        for agent, reward in _list_rewards(decisions):
            if episode := self.running.get(agent):
                self._add_reward(episode, reward)
            elif episode := self._start_episode(agent):  # Its first decision follows no action.
                self.running[agent] = episode
        return ended

    def _add_reward(self, episode: E, reward: float) -> None:
        episode.step_count += 1
        episode.total_reward += reward
        self.step_count += 1


def get_successes(stats: EnvironmentStats, behavior: str) -> list[float]:
    """Return the values of the success statistic among one step's `stats`."""
    tag = find_success_tag(stats, behavior)
    return [value for value, _ in stats[tag]] if tag else []


def match_values(value_count: int, group_ids: Sequence[int]) -> list[int] | None:
    """Return, for each agent whose episode ended in a step, the index of its value in a statistic.

    A statistic has no agent id, so it needs one value for each ended agent or agent group, in the
    order in which they ended. Otherwise the result is None. A group id of 0 means no group.
    """
    if value_count == len(group_ids):
        return list(range(value_count))
    indices: dict[object, int] = {}
    owners = (int(group) or ("agent", row) for row, group in enumerate(group_ids))
    matched = [indices.setdefault(owner, len(indices)) for owner in owners]
    return matched if value_count == len(indices) else None


def _list_rewards(steps: DecisionSteps | TerminalSteps) -> list[tuple[int, float]]:
    return list(zip(steps.agent_id.tolist(), (steps.reward + steps.group_reward).tolist()))
