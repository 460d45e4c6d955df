"""Decides when a trainer is saved, and keeps a diverged state from being saved."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlagents.trainers.stats import StatsReporter
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod

from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.checkpoints.saver import Saver
from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer

AVERAGE = StatsAggregationMethod.AVERAGE
STEPS_BETWEEN_SNAPSHOTS = 10_000
SECONDS_BETWEEN_SAVES = 180


@checked
class LossCheckingReporter(StatsReporter):
    """A loss can overflow while the weights stay finite, which stops all learning."""

    non_finite_loss: str | None = None

    @override
    def add_stat(self, key: str, value: float, aggregation: Any = AVERAGE) -> None:
        if key.startswith("Losses/") and not math.isfinite(value):
            self.non_finite_loss = self.non_finite_loss or key.removeprefix("Losses/")
        super().add_stat(key, value, aggregation)


class Checkpointer:
    def __init__(self, trainer: ManagedTrainer, directory: RunDirectory, source_run: str | None):
        """Attach to a `trainer` that has no policy yet. `source_run` is from --initialize-from."""
        self._trainer, self._directory = trainer, directory
        self._saver = Saver(trainer, source_run)
        self._reporter = LossCheckingReporter(trainer.brain_name)
        trainer.model_saver, trainer._stats_reporter = self._saver, self._reporter
        trainer.checkpointer = self
        self._last_save_time = time.monotonic()
        self.is_enabled = self.has_diverged = False

    def enable(self) -> None:
        """Call once every behavior that starts with this one has been built and loaded."""
        self.is_enabled = self._trainer.is_training
        # After --force, an early kill must not leave the old run's checkpoint to be resumed.
        if self.is_enabled and not self._saver.has_resumed:
            with self.saving():
                self._saver.save_latest()

    def request_save(self) -> None:
        """Save at the trainer's next `advance`, which may run on another thread."""
        self._last_save_time = -math.inf

    def save_latest_if_due(self) -> None:
        if self.is_enabled and time.monotonic() >= self._last_save_time + SECONDS_BETWEEN_SAVES:
            with self.saving():
                self._saver.save_latest()

    @contextmanager
    def saving(self) -> Iterator[None]:
        self.validate()
        with self._directory.writing():
            yield
        self._directory.write_status()
        self._last_save_time = time.monotonic()

    def validate_if_due(self) -> None:
        is_old = self._trainer.get_step >= self._saver.snapshot_step + STEPS_BETWEEN_SNAPSHOTS
        if is_old or self._reporter.non_finite_loss:
            self.validate()

    def validate(self) -> None:
        """Take a snapshot of a finite state. Otherwise restore the last snapshot, and raise."""
        trainer = self._trainer
        trainer.wait_for_update()
        loss, self._reporter.non_finite_loss = self._reporter.non_finite_loss, None
        if not loss and self._saver.is_finite():
            return self._saver.take_snapshot()
        self._saver.restore_snapshot()
        trainer._step, self.has_diverged = self._saver.snapshot_step, True
        raise UserError(
            f"The {loss or 'weights or optimizer state'} of {trainer.brain_name} became NaN or "
            f"infinite, so training stopped with the last good weights, from step "
            f"{trainer.get_step}. The usual causes are huge rewards or observations (keep both "
            "near -1 to 1) and a high learning_rate."
        )
