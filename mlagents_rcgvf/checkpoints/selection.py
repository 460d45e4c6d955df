"""Selects a run's best model from the training episodes.

Weights change during any sample of episodes, and a drop in the score shows only some time after
the update that caused it. So the episodes are split into evaluation windows that are each a fair
sample, and the model between two windows gets the lower of their scores.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from mlagents_envs.base_env import DecisionSteps, TerminalSteps

from mlagents_rcgvf.metrics.episodes import EpisodeAccumulator, EpisodeTotals, match_values
from mlagents_rcgvf.metrics.history import EpisodeHistory

MIN_EPISODES, MIN_STEPS = 100, 2000  # Of an evaluation window.

Model = TypeVar("Model")


class Score(NamedTuple):
    mean_return: float
    win_rate: float | None = None  # None if the game reports no success.

    def is_at_least(self, other: "Score") -> bool:
        """Compare win rates if both scores have one. Returns break ties."""
        if self.win_rate is None or other.win_rate is None or self.win_rate == other.win_rate:
            return self.mean_return >= other.mean_return
        return self.win_rate > other.win_rate


@dataclass
class EvaluationWindow(Generic[Model]):
    start_step: int
    end_step: int
    score: Score
    successes: list[float]
    model: Model  # A copy from `end_step`.


class WorkerEpisodes:
    """The episodes of one environment."""

    def __init__(self) -> None:
        self.skipped_agents: set[int] = set()  # Explorers, and episodes from before a restart.
        self.accumulator = EpisodeAccumulator(
            lambda agent: None if agent in self.skipped_agents else EpisodeTotals()
        )


class Selection(Generic[Model]):
    """Counts steps as the game takes them. A trainer receives them later."""

    def __init__(self, copy_model: Callable[[], Model], submit: Callable[[Model, Score], None]):
        self._copy_model, self._submit = copy_model, submit
        self._workers: dict[int, WorkerEpisodes] = defaultdict(WorkerEpisodes)
        self.restart()

    def restart(self, reset: bool = True) -> None:
        """Discard all episodes. Without a `reset`, running episodes continue uncounted."""
        if reset:
            self._workers.clear()
        for worker in self._workers.values():
            worker.skipped_agents.update(worker.accumulator.running)
            worker.accumulator.running.clear()
        self._history = EpisodeHistory()
        self._ended: list[EpisodeTotals] = []  # Not in the history yet.
        self._successes: list[float] = []  # Since the end of `_window`.
        self._step = self._history_step = 0
        self._window: EvaluationWindow[Model] | None = None  # The last that is complete.

    def add(
        self,
        worker_id: int,
        decisions: DecisionSteps,
        terminals: TerminalSteps,
        successes: Sequence[float] = (),
        explorers: Iterable[int] = (),
    ) -> None:
        """`successes` holds the values of the game's success statistic in this step. `explorers`
        are the agents whose previous decision was part of an explorer episode."""
        worker = self._workers[worker_id]
        for agent in explorers:
            worker.accumulator.running.pop(agent, None)
            worker.skipped_agents.add(agent)
        ended = terminals.agent_id.tolist()
        if skipped := worker.skipped_agents.intersection(ended):
            worker.skipped_agents -= skipped
            indices = match_values(len(successes), terminals.group_id) or []
            counted = {index for index, agent in zip(indices, ended) if agent not in skipped}
            successes = [successes[index] for index in counted]
        self._successes += successes
        previous_step_count = worker.accumulator.step_count
        self._ended += worker.accumulator.add_steps(decisions, terminals).values()
        self._step += worker.accumulator.step_count - previous_step_count
        if self._ended and self._step >= self._history_step + MIN_STEPS:
            self._end_window_if_fair()

    def finish(self) -> None:
        """No window follows the last model, so it is scored on the episodes before it."""
        self._update_history()
        last = self._window
        successes = (last.successes if last else []) + self._successes
        if score := self._compute_score(last.start_step if last else 0, successes):
            mean_return, win_rate = _select_lower(last.score, score) if last else score
            self._submit(
                self._copy_model(), Score(math.nextafter(mean_return, -math.inf), win_rate)
            )

    def _end_window_if_fair(self) -> None:
        self._update_history()
        last = self._window
        start_step = last.end_step if last else 0
        if score := self._compute_score(start_step, self._successes):
            if last:
                self._submit(last.model, _select_lower(last.score, score))
            successes, self._successes = self._successes, []
            model = self._copy_model()
            self._window = EvaluationWindow(start_step, self._step, score, successes, model)

    def _compute_score(self, start_step: int, successes: list[float]) -> Score | None:
        mean_return = self._history.compute_mean_since(start_step, MIN_EPISODES)
        if mean_return is None:
            return None
        return Score(mean_return, fmean(successes) if successes else None)

    def _update_history(self) -> None:
        ended, self._ended = self._ended, []
        self._history.add_totals(
            self._step,
            self._step - self._history_step,
            len(ended),
            sum(episode.step_count for episode in ended),
            sum(episode.total_reward for episode in ended),
        )
        self._history_step = self._step


def _select_lower(first: Score, second: Score) -> Score:
    return second if first.is_at_least(second) else first
