"""An unbiased sample of episodes from agents that play in parallel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from mlagents_envs.base_env import ActionTuple, BehaviorSpec, DecisionSteps, TerminalSteps

from mlagents_rcgvf.cli.play.exported import ExportedPolicy
from mlagents_rcgvf.cli.play.recording import Recorder
from mlagents_rcgvf.cli.play.successes import match_successes
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.episodes import EpisodeAccumulator, EpisodeTotals

Stats = dict[str, list[float]]  # By tag.


class Game(Protocol):
    """The part of `BaseEnv` that evaluation uses."""

    @property
    def behavior_specs(self) -> Mapping[str, BehaviorSpec]: ...
    def reset(self) -> None: ...
    def step(self) -> None: ...
    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]: ...
    def set_actions(self, behavior_name: str, action: ActionTuple) -> None: ...
    def close(self) -> None: ...


@dataclass
class Episode(EpisodeTotals):
    env_steps: int = 0  # The agent may not request a decision in each of these.
    ended: bool = False
    ended_on_reward: bool = False  # On a positive reward, before the game's time limit.
    reported_success: bool | None = None

    @property
    def won(self) -> bool:
        return self.ended_on_reward if self.reported_success is None else self.reported_success


class EpisodeSampler:
    """Keeps the first `size` episodes to *start*. The first to finish would be the short ones."""

    def __init__(self, size: int, step_limit: int):
        self.episodes: list[Episode] = []
        self._size, self._step_limit = size, step_limit
        self._accumulator = EpisodeAccumulator(self._start_episode)
        self._running = self._accumulator.running
        self._idle_steps = 0  # With no running episode. A behavior may never appear again.

    @property
    def is_complete(self) -> bool:
        is_full = len(self.episodes) == self._size
        return not self._running and (is_full or self._idle_steps > self._step_limit)

    def add_step(
        self, decisions: DecisionSteps, terminals: TerminalSteps, successes: list[bool] | None
    ) -> None:
        """`successes` has a flag for each row of `terminals`, if the game reported them."""
        for row, episode in self._accumulator.add_steps(decisions, terminals).items():
            reward = float(terminals.reward[row] + terminals.group_reward[row])
            episode.ended = True
            episode.ended_on_reward = reward > 0 and not terminals.interrupted[row]
            episode.reported_success = successes[row] if successes else None
        self._idle_steps = 0 if self._running else self._idle_steps + 1
        for agent, episode in list(self._running.items()):
            episode.env_steps += 1
            if episode.env_steps > self._step_limit:
                self._size = len(self.episodes)  # Or its remainder would count as a new episode.
                del self._running[agent]

    def _start_episode(self, _: int) -> Episode | None:
        if len(self.episodes) == self._size:
            return None
        self.episodes.append(Episode())
        return self.episodes[-1]


def sample_episodes(
    game: Game,
    load_policy: Callable[[str], ExportedPolicy | None],
    size: int,
    step_limit: int,
    stats: Stats,
    recorders: Sequence[Recorder] = (),
) -> dict[str, EpisodeSampler]:
    """Return a sample for each behavior and team. A behavior without a policy gets zero actions.

    `game` adds each step's statistics to `stats`, which this function clears.
    """
    policies: dict[str, ExportedPolicy | None] = {}
    samplers: dict[str, EpisodeSampler] = {}
    game.reset()
    while True:
        # Unity announces a behavior when its first agent appears.
        for name, spec in game.behavior_specs.items():
            if name not in policies:
                policies[name] = load_policy(name)
            if (policy := policies[name]) is None:
                continue
            decisions, terminals = game.get_steps(name)
            successes = match_successes(stats, name.partition("?")[0], terminals)
            sampler = samplers.setdefault(name, EpisodeSampler(size, step_limit))
            sampler.add_step(decisions, terminals, successes)
            for agent in terminals.agent_id.tolist():
                policy.forget(agent)
            actions = policy.act(decisions) if len(decisions) else ActionTuple()
            if len(decisions):
                game.set_actions(name, actions)
            for recorder in recorders:
                recorder.record_step(name, spec, decisions, terminals, actions)
        if not samplers:
            raise UserError(f"The run has no model for {', '.join(policies)}. Check --env.")
        if all(sampler.is_complete for sampler in samplers.values()):
            return samplers
        stats.clear()
        game.step()
