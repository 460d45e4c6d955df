"""Feeds one behavior's episodes to the selection of its best model."""

from collections.abc import Callable
from itertools import compress

from mlagents.trainers.env_manager import EnvironmentStep

from mlagents_rcgvf.checkpoints.best_model import BestModel, Conditions
from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.metrics.episodes import get_successes
from mlagents_rcgvf.plugin.callbacks import Callback, select_steps
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer


class BestModelCallback(Callback):
    def __init__(
        self,
        trainer: ManagedTrainer,
        directory: RunDirectory,
        get_conditions: Callable[[], Conditions],
    ):
        self._trainer, self._get_conditions = trainer, get_conditions
        self._best = BestModel(trainer, directory, get_conditions())

    def on_steps(self, step_infos: list[EnvironmentStep]) -> None:
        for info in step_infos:
            successes = get_successes(info.environment_stats, self._trainer.brain_name)
            for steps in select_steps(self._trainer, [info]):
                self._best.selection.add(*steps, successes, self._list_explorers(info))
        self._best.export_if_due()

    def on_reset(self) -> None:
        self._best.selection.restart()

    def on_lesson_change(self) -> None:
        self._best.start_lesson(self._get_conditions())
        # Otherwise a kill would return to a lesson whose best model has been archived.
        self._trainer.checkpointer.request_save()

    def on_training_end(self) -> None:
        if not self._trainer.checkpointer.has_diverged:  # Its weights predate the last episodes.
            self._best.selection.finish()

    def close(self) -> None:
        self._best.export()

    def _list_explorers(self, info: EnvironmentStep) -> list[int]:
        action = info.brain_name_to_action_info.get(next(reversed(self._trainer.policies)))
        return (
            list(compress(action.agent_ids, action.outputs.get("is_explorer", ())))
            if action
            else []
        )
