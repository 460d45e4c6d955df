"""The controller of a run that uses the plugin.

It also repairs two faults of mlagents 1.1.0 with `threaded: true`. An error ends only the trainer's
thread, and the run hangs (`trainer_update_func`, trainer_controller.py:294). `join_threads` (line
270) waits just one second for that thread, so the model may be saved during an update.
"""

import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from mlagents.plugins.stats_writer import register_stats_writer_plugins
from mlagents.trainers.agent_processor import AgentManagerQueue
from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.ghost.trainer import GhostTrainer
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsReporter, StatsWriter, TensorboardWriter
from mlagents.trainers.trainer.trainer_factory import TrainerFactory
from mlagents.trainers.trainer_controller import TrainerController
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.checkpoints.best_model import (
    Conditions,
    archive_best_model,
    get_best_model_path,
)
from mlagents_rcgvf.checkpoints.replaced_run import delete_replaced_outputs
from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.plugin.callbacks import Callback
from mlagents_rcgvf.plugin.callbacks.best_model import BestModelCallback
from mlagents_rcgvf.plugin.callbacks.diagnosis import DiagnosisCallback
from mlagents_rcgvf.plugin.callbacks.early_stopping import EarlyStoppingCallback
from mlagents_rcgvf.plugin.callbacks.replay import ReplayCallback
from mlagents_rcgvf.plugin.callbacks.visit_map import VisitMapCallback
from mlagents_rcgvf.plugin.hooks.announce import announce_sensors
from mlagents_rcgvf.plugin.hooks.tensorboard import DeferredTensorboardWriter
from mlagents_rcgvf.plugin.self_play import SelfPlayTrainer
from mlagents_rcgvf.trainers.common.background import use_training_device
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer
from mlagents_rcgvf.trainers.replay.trainer import ReplayTrainer

logger = get_logger(__name__)


@checked
class Controller(TrainerController):
    """Lets the run write only when all of a game's behaviors have been built and loaded."""

    def __init__(self, options: RunOptions, directory: RunDirectory, factory: TrainerFactory):
        settings, lessons = options.checkpoint_settings, factory.param_manager
        super().__init__(
            factory,
            settings.write_path,
            settings.run_id,
            lessons,
            factory.train_model,
            factory.seed,
        )
        self._options, self._directory = options, directory
        self._lesson_numbers = lessons.get_current_lesson_number()
        self._thread_error: Exception | None = None
        self._trainer_locks: defaultdict[str, Lock] = defaultdict(Lock)
        self._callbacks: list[Callback] = []
        self._writers: list[DeferredTensorboardWriter] = []
        for writer in register_stats_writer_plugins(options):
            if type(writer) is TensorboardWriter:
                writer = DeferredTensorboardWriter(writer, directory)
                self._writers.append(writer)
            StatsReporter.add_writer(writer)
        self._add_callback(VisitMapCallback(self._writers))
        self._add_callback(EarlyStoppingCallback(options))

    def restart_episodes(self, env_manager: Any) -> None:
        """Abandon the running episodes, as ML-Agents does at a lesson that requires a reset."""
        self._reset_env(env_manager)
        self.end_trainer_episodes()

    def save_models_now(self) -> None:
        """Save and export every trainer, without ending the run."""
        for trainer in self.trainers.values():
            with self._trainer_locks[trainer.brain_name]:
                trainer.save_model()

    @override
    def advance(self, env_manager: Any) -> int:
        self._raise_thread_error()
        return super().advance(env_manager)

    @override
    def reset_env_if_ready(self, env: Any) -> None:
        try:
            super().reset_env_if_ready(env)
        finally:  # A stop may come during the reset, when the lesson has already changed.
            if (numbers := self.param_manager.get_current_lesson_number()) != self._lesson_numbers:
                self._lesson_numbers = numbers
                for callback in self._callbacks:
                    callback.on_lesson_change()

    @override
    def trainer_update_func(self, trainer: Any) -> None:
        try:
            with use_training_device():
                while not self.kill_trainers:
                    with self._trainer_locks[trainer.brain_name]:
                        trainer.advance()
                    time.sleep(0)  # Lets a waiting thread acquire the lock.
        except Exception as error:
            self._thread_error = error
            while not self.kill_trainers:  # The main thread may be blocked on a full queue.
                for queue in trainer.trajectory_queues:
                    with suppress(AgentManagerQueue.Empty):
                        queue.get_nowait()
                time.sleep(0.001)

    @override
    def _reset_env(self, env_manager: Any) -> None:
        for callback in self._callbacks:
            callback.on_reset()
        super()._reset_env(env_manager)

    @override
    def _register_new_behaviors(self, env_manager: Any, step_infos: list[EnvironmentStep]) -> None:
        super()._register_new_behaviors(env_manager, step_infos)
        for callback in self._callbacks:
            callback.on_steps(step_infos)

    @override
    def _create_trainers_and_managers(self, env_manager: Any, behavior_ids: set[str]) -> None:
        if not behavior_ids:  # As at nearly every step.
            return
        known, settings = self._get_managed_trainers(), self._options.checkpoint_settings
        super()._create_trainers_and_managers(env_manager, behavior_ids)
        new = [trainer for trainer in self._get_managed_trainers() if trainer not in known]
        if source_run := settings.write_path if settings.resume else settings.maybe_init_path:
            self._report_missing_checkpoints(source_run, new)
        if not (known or settings.resume or self._directory.read_only):
            self._delete_replaced_outputs(new)
        self._directory.start_writing()
        for writer in self._writers:
            writer.flush_properties()
        for trainer in new:
            trainer.checkpointer.enable()
            if trainer.is_training:
                self._add_trainer_callbacks(trainer)
        for trainer in self.trainers.values():
            if isinstance(trainer, SelfPlayTrainer):
                trainer.restore_learning_team()
        for callback in self._callbacks:
            callback.on_policy_added()

    @override
    def _save_models(self) -> None:
        self.kill_trainers = True
        for thread in self.trainer_threads:
            if thread.is_alive():
                thread.join()
        with ExitStack() as cleanup:  # Unlike a loop, an ExitStack continues after an error.
            for callback in self._callbacks:
                cleanup.callback(callback.close)
            with ExitStack() as saves:
                for trainer in self.trainers.values():
                    saves.callback(trainer.save_model)
            self._raise_thread_error()
            for callback in self._callbacks:
                callback.on_training_end()

    def _delete_replaced_outputs(self, trainers: list[ManagedTrainer]) -> None:
        """A run may be initialized from the one that it replaces, whose checkpoints then stay."""
        keep = [source for trainer in trainers if (source := trainer.model_saver.source)]
        if source_run := self._options.checkpoint_settings.maybe_init_path:
            keep += Path(source_run).glob("*/checkpoint.pt")
        with self._directory.writing():
            delete_replaced_outputs(self._directory.path, keep)

    def _add_callback(self, callback: Callback) -> None:
        self._callbacks.append(callback)
        if isinstance(callback, StatsWriter):
            StatsReporter.add_writer(callback)

    def _add_trainer_callbacks(self, trainer: ManagedTrainer) -> None:
        announce_sensors(trainer)
        directory = self._directory
        self._add_callback(DiagnosisCallback(trainer, directory, self._writers))
        if isinstance(trainer, ReplayTrainer):
            self._add_callback(ReplayCallback(trainer, self._get_conditions))
        if trainer.trainer_settings.self_play is None:
            self._add_callback(BestModelCallback(trainer, directory, self._get_conditions))
        else:  # The return against an opponent that also learns does not measure skill.
            with directory.writing():
                archive_best_model(get_best_model_path(directory.path, trainer.brain_name))

    def _get_conditions(self) -> Conditions:
        env, samplers = self._options.env_settings, self.param_manager.get_current_samplers()
        return Conditions(
            self.param_manager.get_current_lesson_number(),
            {name: str(sampler) for name, sampler in samplers.items()},
            env.env_args or [],
            env.env_path,
        )

    def _get_managed_trainers(self) -> list[ManagedTrainer]:
        inner = [t.trainer if isinstance(t, GhostTrainer) else t for t in self.trainers.values()]
        return [trainer for trainer in inner if isinstance(trainer, ManagedTrainer)]

    def _report_missing_checkpoints(self, run: str, new: list[ManagedTrainer]) -> None:
        """A game may gain a behavior. If none has a checkpoint, it is probably the wrong game."""
        missing = sorted(trainer.brain_name for trainer in new if not trainer.model_saver.source)
        if missing and len(missing) == len(self._get_managed_trainers()):
            saved = sorted(path.parent.name for path in Path(run).glob("*/checkpoint.pt"))
            raise UserError(
                f"{run} has no checkpoint of {', '.join(missing)}, only of {', '.join(saved)}. "
                "Check the run's name and the behaviors' names."
                if saved
                else f"{run} has no checkpoint, so it has to be trained from the start. For that, "
                "pass --force, without --resume or --initialize-from."
            )
        for name in missing:
            logger.warning(f"{name} starts afresh: {run} has no checkpoint of this behavior.")

    def _raise_thread_error(self) -> None:
        if error := self._thread_error:
            self._thread_error = None
            raise error
