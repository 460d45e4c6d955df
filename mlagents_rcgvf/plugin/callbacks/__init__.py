"""Observers of a run. The controller sees every step, whichever trainer then learns from it."""

from collections.abc import Iterator

from mlagents.trainers.env_manager import EnvironmentStep
from mlagents_envs.base_env import DecisionSteps, TerminalSteps

from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer


class Callback:
    def on_policy_added(self) -> None:
        """A behavior or a team has appeared, so a trainer may have rebuilt its optimizer."""

    def on_steps(self, step_infos: list[EnvironmentStep]) -> None:
        """The environments have sent steps, which no trainer has received yet."""

    def on_reset(self) -> None:
        """The environments are about to be reset, which abandons all running episodes."""

    def on_lesson_change(self) -> None:
        """A curriculum has advanced to its next lesson."""

    def on_training_end(self) -> None:
        """Every trainer has been saved."""

    def close(self) -> None:
        """The run is ending, with or without an error."""


def select_steps(
    trainer: ManagedTrainer, step_infos: list[EnvironmentStep]
) -> Iterator[tuple[int, DecisionSteps, TerminalSteps]]:
    """Yield the worker id and the steps of the team that `trainer` trains."""
    team = next(reversed(trainer.policies))  # Of several teams, the last has `trainer.policy`.
    for info in step_infos:
        if steps := info.current_all_step_result.get(team):
            yield info.worker_id, *steps
