"""The base of every trainer in a run that uses the plugin, stock trainers included."""

from typing import Any

from mlagents.trainers.trainer.rl_trainer import RLTrainer

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.signals.mixer import RewardMixer


@checked
class ManagedTrainer(RLTrainer):
    """Has a `RewardMixer`, and saves only as its `checkpointer` allows."""

    checkpointer: Any  # A `checkpoints.checkpointer.Checkpointer`, which the factory attaches.
    mixer: RewardMixer

    def wait_for_update(self) -> None:
        """Block until no other thread is changing the networks."""

    @override
    def advance(self) -> None:
        super().advance()
        self.checkpointer.save_latest_if_due()

    @override
    def save_model(self) -> None:
        if self.checkpointer.is_enabled:
            try:
                self.checkpointer.validate()
            finally:
                super().save_model()

    @override
    def _maybe_save_model(self, step_after_process: int) -> None:
        if self.checkpointer.is_enabled:
            super()._maybe_save_model(step_after_process)

    @override
    def _checkpoint(self) -> Any:
        with self.checkpointer.saving():
            return super()._checkpoint()

    @override
    def _write_summary(self, step: int) -> None:
        self.wait_for_update()
        for tag, value in self.mixer.pop_stats().items():
            self.stats_reporter.add_stat(tag, value)
        super()._write_summary(step)
