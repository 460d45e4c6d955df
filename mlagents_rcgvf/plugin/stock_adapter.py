"""Adapts a stock trainer (`ppo`, `sac`, `poca`) to a run that uses the plugin.

A reward provider receives only buffers, which lack the agent, the order of steps and the kind of
episode end. So the adapter passes each trajectory to the mixer itself.

It also repairs two faults of mlagents 1.1.0. Trainers keep a total for every agent id that they
ever saw (trainer/rl_trainer.py:68, 82, 94). With `threaded: true`, a reset clears these totals
while the trainer's thread uses them (`reset_env_if_ready` in trainer_controller.py).
"""

from collections import defaultdict
from threading import Lock
from typing import Any

import numpy as np
from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.torch_entities.components.reward_providers import BaseRewardProvider
from mlagents.trainers.trainer.off_policy_trainer import OffPolicyTrainer
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents.trainers.trajectory import Trajectory

from mlagents_rcgvf.compat import check_signature, checked, override
from mlagents_rcgvf.rollouts.trajectories import to_segment
from mlagents_rcgvf.signals.mixer import RewardMixer
from mlagents_rcgvf.signals.provider import get_bonus_column
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer

check_signature(OffPolicyTrainer, "save_replay_buffer", "self")


@checked
class MixedProvider(BaseRewardProvider):
    """Returns a provider's learning rewards, and sums its rewards in the game's units."""

    def __init__(self, key: str, mixer: RewardMixer):
        self._key, self._mixer, self._provider = key, mixer, mixer.providers[key]
        self._gamma, self._strength = self._provider.gamma, self._provider.strength
        self._ignore_done = self._provider.ignore_done
        self._arrival: tuple[str, np.ndarray | None] | None = None
        self.episode_returns: defaultdict[str, float] = defaultdict(float)  # By agent id.

    def expect_trajectory(self, agent_id: str, bonus: np.ndarray | None) -> None:
        """The next `evaluate` is of a new trajectory. Other calls are of SAC's replayed steps."""
        self._arrival = agent_id, bonus

    @property
    @override
    def name(self) -> str:
        return self._provider.name

    @override
    def evaluate(self, mini_batch: AgentBuffer) -> np.ndarray:
        (agent_id, bonus), self._arrival = self._arrival or (None, None), None
        if bonus is not None:
            mini_batch[get_bonus_column(self._provider.kind)].set(bonus)
        raw_reward = self._provider.evaluate(mini_batch)
        if agent_id is not None:
            reward = self._mixer.compute_reward(self._key, raw_reward)
            self.episode_returns[agent_id] += reward.sum(dtype=float)
        return self._mixer.compute_learning_reward(self._key, raw_reward, strength=1)

    @override
    def update(self, mini_batch: AgentBuffer) -> dict[str, Any]:
        return self._provider.update(mini_batch)

    @override
    def get_modules(self) -> dict[str, Any]:
        return self._provider.get_modules()


@checked
class StockAdapter(ManagedTrainer):
    def __init__(self, *args: Any):
        super().__init__(*args)
        self._totals_lock = Lock()
        self._mixed_providers: dict[str, MixedProvider] = {}

    @override
    def create_optimizer(self) -> Any:
        optimizer = super().create_optimizer()
        self.mixer = RewardMixer(optimizer.reward_signals, self.get_max_steps)
        self.mixer.initialize_value_heads(optimizer.get_modules().values())
        self.model_saver.modules.update(self.mixer.get_modules())
        if self.mixer.bonus_providers:
            self._mixed_providers = {k: MixedProvider(k, self.mixer) for k in self.mixer.providers}
            optimizer.reward_signals.update(self._mixed_providers)
        return optimizer

    @override
    def end_episode(self) -> None:
        with self._totals_lock:
            for totals in self.collected_rewards.values():
                totals.clear()
            for provider in self._mixed_providers.values():
                provider.episode_returns.clear()
            super().end_episode()

    def save_replay_buffer(self) -> None:
        if not self.checkpointer.has_diverged:  # Otherwise it may hold the steps that caused that.
            self.model_saver.save_replay_buffer(self.update_buffer)

    @override
    def _process_trajectory(self, trajectory: Trajectory) -> None:
        with self._totals_lock:
            self._trajectory = trajectory
            super()._process_trajectory(trajectory)

    @override
    def _increment_step(self, n_steps: int, name_behavior_id: str) -> None:
        """It runs once per trajectory: after any summary or checkpoint, and before `evaluate`."""
        super()._increment_step(n_steps, name_behavior_id)
        if not self._mixed_providers:
            return
        segment = to_segment(self._trajectory)
        bonuses = {name: np.zeros(n_steps, np.float32) for name in self.mixer.bonus_providers}
        if self.should_still_train:
            outputs = self.mixer.observe_segments([segment], self.get_step)
            bonuses = {name: output.bonus for name, output in outputs.items()}
        for name, provider in self._mixed_providers.items():
            provider.expect_trajectory(self._trajectory.agent_id, bonuses.get(name))

    @override
    def _update_end_episode_stats(self, agent_id: str, optimizer: Any) -> None:
        for name, provider in self._mixed_providers.items():
            self.collected_rewards[name][agent_id] = provider.episode_returns.pop(agent_id)
        super()._update_end_episode_stats(agent_id, optimizer)
        for totals in self.collected_rewards.values():
            totals.pop(agent_id, None)

    @override
    def _update_policy(self) -> bool:
        self.checkpointer.validate_if_due()
        return super()._update_policy()


def adapt_trainer_class(trainer_class: type) -> type:
    """Return a subclass of a stock trainer, or of another plugin's, that has the adapter."""
    if issubclass(trainer_class, ManagedTrainer) or not issubclass(trainer_class, RLTrainer):
        return trainer_class
    return type(trainer_class.__name__, (StockAdapter, trainer_class), {})
