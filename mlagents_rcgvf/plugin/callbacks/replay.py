"""Saves and loads the buffer of `replay_ac`, and discards it when the game's conditions change."""

import json
from collections.abc import Callable
from pathlib import Path

from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.checkpoints.best_model import Conditions
from mlagents_rcgvf.checkpoints.replay_store import ReplayStore
from mlagents_rcgvf.checkpoints.spec_changes import serialize_spec
from mlagents_rcgvf.plugin.callbacks import Callback
from mlagents_rcgvf.trainers.replay.trainer import ReplayTrainer

logger = get_logger(__name__)


class ReplayCallback(Callback):
    def __init__(self, trainer: ReplayTrainer, get_conditions: Callable[[], Conditions]):
        self._trainer, self._get_conditions = trainer, get_conditions
        self._store = ReplayStore(Path(trainer.artifact_path))
        self._conditions = self._serialize_conditions()
        if trainer.hyperparameters.save_replay_buffer:
            trainer.model_saver.save_callbacks.append(self._save)
            if trainer.model_saver.has_resumed:
                step_count = trainer.restore_segments(self._store.load(self._conditions))
                logger.info(f"{trainer.brain_name}: loaded {step_count:,} steps to replay.")

    def on_lesson_change(self) -> None:
        self._trainer.request_discard()
        self._conditions = self._serialize_conditions()

    def _save(self) -> None:
        if not self._trainer.checkpointer.has_diverged:  # The buffer may hold the cause.
            self._trainer.discard_if_requested()
            self._store.save(self._trainer.buffer, self._conditions)

    def _serialize_conditions(self) -> str:
        policy = self._trainer.policy
        shapes = serialize_spec(policy.behavior_spec), policy.m_size
        return json.dumps([self._get_conditions(), shapes], sort_keys=True)
