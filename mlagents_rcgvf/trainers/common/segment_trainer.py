"""The base of the plugin's own trainers, which learn from segments of arrays."""

from abc import abstractmethod
from typing import Any

from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.settings import TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.trainers.common.background import BackgroundUpdater
from mlagents_rcgvf.trainers.common.collector import Rollout
from mlagents_rcgvf.trainers.common.episode_statistics import EpisodeStatistics
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer

logger = get_logger(__name__)


@checked
class SegmentTrainer(ManagedTrainer):
    """A subclass creates its policy and optimizer, stores segments, says when an update is due
    (`_is_ready_update`), and updates. Its optimizer has the trainer's `mixer`."""

    def __init__(
        self,
        behavior_name: str,
        reward_buff_cap: int,
        trainer_settings: TrainerSettings,
        training: bool,
        load: bool,
        seed: int,
        artifact_path: str,
    ):
        super().__init__(
            behavior_name, trainer_settings, training, load, artifact_path, reward_buff_cap
        )
        self.seed = seed
        self.hyperparameters: Any = trainer_settings.hyperparameters
        self.policy: Any = None
        self.statistics = EpisodeStatistics(self)
        self.updater = BackgroundUpdater(lambda *stat: self.stats_reporter.add_stat(*stat))

    @abstractmethod
    def store_segment(self, rollout: Rollout) -> None: ...

    @abstractmethod
    def update(self) -> None: ...

    @override
    def add_policy(self, parsed_behavior_id: BehaviorIdentifiers, policy: Any) -> None:
        if self.policy:
            logger.warning(
                f"{self.brain_name} has several teams, and only the last one is trained. Add "
                "self_play to train an adversarial game."
            )
        self.policy = self.policies[parsed_behavior_id.behavior_id] = policy
        self.optimizer = self.create_optimizer()
        self.mixer = self.optimizer.mixer
        self.model_saver.register(policy)
        self.model_saver.register(self.optimizer)
        self.model_saver.initialize_or_load()
        self._step = policy.get_current_step()

    @override
    def get_policy(self, name_behavior_id: str) -> Any:
        return self.policy

    def wait_for_update(self) -> None:
        self.updater.join()

    @override
    def _write_summary(self, step: int) -> None:
        self.statistics.report_step_share()
        super()._write_summary(step)

    @override
    def _process_trajectory(self, trajectory: Rollout) -> None:
        super()._process_trajectory(trajectory)  # Counts steps, writes summaries and checkpoints.
        self._warn_if_group_reward({BufferKey.GROUP_REWARD: trajectory.steps["group_reward"]})
        self.statistics.add_rollout(trajectory)
        if self.should_still_train:
            self.store_segment(trajectory)

    @override
    def _update_policy(self) -> bool:
        self.checkpointer.validate_if_due()
        self.cumulative_returns_since_policy_update.clear()
        self.update()
        return True
