"""`trainer_type: replay_ac`: an actor that plays for the game's reward, and one that explores.

All learning runs on a background thread. The game's thread hands it the new segments and takes the
new weights after every UPDATE_INTERVAL decisions, so timing does not change the result.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.rollouts.demonstrations import load_demonstrations
from mlagents_rcgvf.rollouts.replay_buffer import ReplaySegment
from mlagents_rcgvf.rollouts.segments import Episode
from mlagents_rcgvf.signals.replay_mixer import ReplayRewardMixer, has_bonus
from mlagents_rcgvf.trainers.common.background import Stats
from mlagents_rcgvf.trainers.common.collector import Rollout
from mlagents_rcgvf.trainers.common.episode_statistics import EpisodeSums
from mlagents_rcgvf.trainers.common.segment_trainer import SegmentTrainer
from mlagents_rcgvf.trainers.replay.capacity import create_buffer
from mlagents_rcgvf.trainers.replay.experience import (
    Experience,
    convert_rollout,
    split_demonstration,
)
from mlagents_rcgvf.trainers.replay.optimizer import ReplayOptimizer
from mlagents_rcgvf.trainers.replay.policy import ReplayPolicy
from mlagents_rcgvf.trainers.replay.return_shift import ReturnShiftDetector

UPDATE_INTERVAL = 256
REHEARSED_STEPS = 384  # Old steps in each update of a signal's predictor.

logger = get_logger(__name__)


@checked
class ReplayTrainer(SegmentTrainer):
    mixer: ReplayRewardMixer

    def __init__(self, *args: Any):
        super().__init__(*args)
        self._pending: list[ReplaySegment] = []
        self._decision_count = self._trained_decision_count = 0
        self._available_step_count = 0  # Stored or pending, since the last discard.
        # Episodes with lower serial numbers may have begun in an earlier lesson. A game applies a
        # lesson a few steps late, so this limit advances until that decision count.
        self._first_valid_episode = self._settling_decision_count = 0
        self._is_discard_requested = False
        self._return_shift, self._episode_sums = ReturnShiftDetector(), EpisodeSums()
        self._first_new_id = 0  # Segments with lower ids were loaded.

    @staticmethod
    @override
    def get_trainer_name() -> str:
        return "replay_ac"

    @override
    def create_policy(
        self, parsed_behavior_id: BehaviorIdentifiers, behavior_spec: BehaviorSpec
    ) -> ReplayPolicy:
        settings, s = self.trainer_settings, self.hyperparameters
        share = s.explorer_share * (has_bonus(settings.reward_signals) and self.is_training)
        return ReplayPolicy(
            self.seed,
            behavior_spec,
            settings.network_settings,
            share,
            s.noise_correlation,
            self._count_decisions,
        )

    @override
    def create_optimizer(self) -> ReplayOptimizer:
        return ReplayOptimizer(self.policy, self.trainer_settings)

    @override
    def add_policy(self, parsed_behavior_id: BehaviorIdentifiers, policy: Any) -> None:
        s, spec = self.hyperparameters, policy.behavior_spec
        self.buffer = create_buffer(self.brain_name, s, spec, policy.segment_length)
        self.model_saver.modules["State:actor_returns"] = self._return_shift
        self.model_saver.modules["State:roles"] = policy.roles
        super().add_policy(parsed_behavior_id, policy)
        networks = self.optimizer.networks
        networks.initialize(policy, [s.target_entropy, s.explorer_entropy])
        if not self.is_training:
            policy.behavior_actor.load_state_dict(policy.actor.state_dict())
        self.experience = Experience(self.buffer, networks, self.mixer)
        self._demonstrations: list[ReplaySegment] = []  # Until the first update stores them.
        if cloning := self.trainer_settings.behavioral_cloning:
            for episode in load_demonstrations(cloning.demo_path, spec):
                self._demonstrations += split_demonstration(
                    episode, policy.segment_length, networks.memory_size
                )

    def restore_segments(self, segments: Iterable[ReplaySegment]) -> int:
        """Fill the buffer from a saved one, and return its number of steps."""
        for segment in segments:
            self.mixer.complete_records(segment)
            self.buffer.add(segment)
        self._first_new_id, self._available_step_count = self.buffer.next_id, self.buffer.step_count
        return self.buffer.step_count

    def request_discard(self) -> None:
        """Discard all experience at the trainer's next step, which may run on another thread."""
        self._is_discard_requested = True

    def discard_if_requested(self) -> None:
        if self._is_discard_requested:
            self._is_discard_requested = False
            self._pending, self._first_valid_episode = [], Episode().serial_number
            self._settling_decision_count = self._decision_count + UPDATE_INTERVAL
            self._remove_segments_before(np.inf)

    def store_segment(self, rollout: Rollout) -> None:
        self.discard_if_requested()
        if rollout.episode.serial_number < self._first_valid_episode:
            return
        self._pending.append(convert_rollout(rollout, self.optimizer.critic.memory_size))
        self._available_step_count += len(rollout)
        if not rollout.is_explorer:
            self._check_return_shift(rollout)

    @override
    def _is_ready_update(self) -> bool:
        self.discard_if_requested()
        if self._available_step_count < self.hyperparameters.buffer_init_steps:
            self._trained_decision_count = self._decision_count
        return self._decision_count - self._trained_decision_count >= UPDATE_INTERVAL

    def update(self) -> None:
        self.wait_for_update()
        self.optimizer.networks.publish(self.policy)
        update_count = (self._decision_count - self._trained_decision_count) // UPDATE_INTERVAL
        self._trained_decision_count += update_count * UPDATE_INTERVAL
        segments, self._demonstrations, self._pending = self._demonstrations + self._pending, [], []
        self.updater.submit(partial(self._train, segments, update_count, self.get_step))

    def _train(self, segments: list[ReplaySegment], update_count: int, step: int) -> Stats:
        optimizer, stats = self.optimizer, []
        if segments:
            optimizer.networks.fit_input_layers(segments)
            self.experience.add(segments, step)
        replayed_step_count = round(UPDATE_INTERVAL * self.hyperparameters.replay_ratio)
        for _ in range(update_count):
            batch = self.experience.sample(replayed_step_count, optimizer.rng)
            stats.append(optimizer.optimize(batch, step))
            if self.mixer.bonus_providers:
                self.mixer.rehearse(self.buffer.sample(REHEARSED_STEPS, 0, 0, optimizer.rng))
            stats += [provider.update() for provider in self.mixer.bonus_providers.values()]
        return stats

    def _count_decisions(self, count: int) -> None:
        if self._decision_count < self._settling_decision_count:
            self._first_valid_episode = Episode().serial_number
        self._decision_count += count

    def _check_return_shift(self, rollout: Rollout) -> None:
        self._return_shift.add_steps(len(rollout))
        sums = self._episode_sums.add(
            rollout, np.array([rollout.reward.sum(), len(rollout)], float)
        )
        if rollout.done_reached and self._return_shift.add_episode(float(sums[0]), int(sums[1])):
            logger.warning(
                f"{self.brain_name} earns much less than before the run was resumed, so the game "
                "seems to have changed. The steps stored until then are no longer replayed."
            )
            self._remove_segments_before(self._first_new_id)

    def _remove_segments_before(self, first_kept_id: float) -> None:
        self.wait_for_update()
        self.buffer.remove_before(first_kept_id)
        self._available_step_count = self.buffer.step_count + sum(map(len, self._pending))
