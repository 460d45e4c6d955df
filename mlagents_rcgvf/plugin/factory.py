"""Builds the trainers of a run that uses the plugin."""

import os
from collections.abc import Mapping
from typing import Any

from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.trainer.trainer_factory import TrainerFactory

from mlagents_rcgvf.checkpoints.checkpointer import Checkpointer
from mlagents_rcgvf.checkpoints.resume_state import StateAccessor
from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.plugin.self_play import SelfPlayTrainer
from mlagents_rcgvf.plugin.stock_adapter import adapt_trainer_class
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer


@checked
class ManagedTrainerFactory(TrainerFactory):
    def __init__(
        self, options: RunOptions, directory: RunDirectory, trainer_classes: Mapping[str, type]
    ):
        settings, seed = options.checkpoint_settings, options.env_settings.seed
        lessons = EnvironmentParameterManager(options.environment_parameters, seed, settings.resume)
        super().__init__(
            options.behaviors,
            settings.write_path,
            not settings.inference,
            settings.resume,
            seed,
            lessons,
            settings.maybe_init_path,
        )
        self._directory, self._trainer_classes = directory, trainer_classes

    @override
    def generate(self, behavior_name: str) -> Any:
        _check_behavior_name(behavior_name)
        settings = self.trainer_config[behavior_name]
        path = os.path.join(self.output_path, behavior_name)
        lesson_length = self.param_manager.get_minimum_reward_buffer_size(behavior_name)
        training = self.train_model
        trainer = adapt_trainer_class(self._trainer_classes[settings.trainer_type])(
            behavior_name, lesson_length, settings, training, self.load_model, self.seed, path
        )
        outer = trainer
        if settings.self_play is not None:
            outer = SelfPlayTrainer(
                trainer,
                behavior_name,
                self.ghost_controller,
                lesson_length,
                settings,
                training,
                path,
            )
        if isinstance(trainer, ManagedTrainer):
            Checkpointer(trainer, self._directory, self.init_path)
            smoothed = self.param_manager._smoothed_values  # Of each curriculum's measure.
            modules = trainer.model_saver.modules
            modules["State:lesson_smoothing"] = StateAccessor(
                lambda: {name: float(value) for name, value in smoothed.items()}, smoothed.update
            )
            if outer is not trainer:
                modules["State:self_play"] = outer
        return outer


def _check_behavior_name(name: str) -> None:
    """The name becomes a directory and a file name in the run's directory."""
    if os.path.basename(name) != name or not name.strip(". ") or "\0" in name:
        raise UserError(
            f"The behavior name {name!r} cannot be used as a file name. In Behavior Parameters, "
            "give it a name without slashes that is not only dots."
        )
