"""Trains the critic, the actor and the explorer on replayed segments."""

from functools import cache, partial
from typing import Any

import attr
import numpy as np
import torch
from mlagents.torch_utils import default_device
from mlagents.trainers.optimizer.torch_optimizer import TorchOptimizer
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.torch_entities.utils import ModelUtils
from torch import Tensor

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.core.gradients import apply_gradients, select_adam_kernel, shuffle_batches
from mlagents_rcgvf.core.schedules import compute_linear_decay
from mlagents_rcgvf.rollouts.tensors import map_tensors
from mlagents_rcgvf.signals.replay_mixer import ReplayRewardMixer
from mlagents_rcgvf.trainers.common.layers import center_inputs
from mlagents_rcgvf.trainers.common.transitions import to_tensor
from mlagents_rcgvf.trainers.replay.action_features import ActionFeatures
from mlagents_rcgvf.trainers.replay.batch import ReplayBatch
from mlagents_rcgvf.trainers.replay.losses import compute_actor_loss
from mlagents_rcgvf.trainers.replay.networks import TASK, ReplayNetworks
from mlagents_rcgvf.trainers.replay.policy import ReplayPolicy
from mlagents_rcgvf.trainers.replay.targets import Targets, compute_action_values, compute_targets
from mlagents_rcgvf.trainers.replay.temperature import TemperatureController

WARMUP_UPDATES = 6
CRITIC_WEIGHT_DECAY, ACTOR_WEIGHT_DECAY = 0.1, 0.01
CLONING_WEIGHT, DEFAULT_CLONING_STEPS = 3.0, 100_000
STOCK_SIGNAL_BATCH_SIZE = 512


@checked
class ReplayOptimizer(TorchOptimizer):
    def __init__(self, policy: ReplayPolicy, settings: TrainerSettings):
        super().__init__(policy, attr.evolve(settings, behavioral_cloning=None))
        self._settings, self._cloning = settings.hyperparameters, settings.behavioral_cloning
        s = self._settings
        self.mixer = ReplayRewardMixer(self.reward_signals, settings.max_steps)
        self.features = ActionFeatures(policy.behavior_spec.action_spec).to(default_device())
        has_explorer = bool(policy.roles.explorer_share)
        self.networks = ReplayNetworks(policy, self.features.size, has_explorer)
        self.temperatures = TemperatureController([s.target_entropy, s.explorer_entropy])
        critic_parameters, actor_parameters = self.networks.split_parameters()
        self.optimizer = torch.optim.AdamW(
            [
                {"params": critic_parameters, "weight_decay": CRITIC_WEIGHT_DECAY},
                {"params": actor_parameters, "weight_decay": ACTOR_WEIGHT_DECAY},
            ],
            betas=(0.9, 0.99),
            eps=1e-9,
            **select_adam_kernel(critic_parameters[0]),
        )
        self._learning_rate = ModelUtils.DecayedValue(
            s.learning_rate_schedule, s.learning_rate, 1e-10, settings.max_steps
        )
        self.rng = np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002 - seeded by --seed

    @property
    @override
    def critic(self) -> Any:
        return self.networks.critic

    def get_modules(self) -> dict[str, Any]:
        modules = {
            "Replay:actor": self.networks.actor,
            "Replay:explorer": self.networks.explorer,
            "Replay:critic": self.networks.critic,
            "Replay:optimizer": self.optimizer,
            "State:temperatures": self.temperatures,
        }
        for provider in self.reward_signals.values():
            modules |= provider.get_modules()
        return modules | self.mixer.get_modules()

    def optimize(self, batch: ReplayBatch, step: int) -> dict[str, float]:
        """Compute targets once, then take one gradient step for each minibatch of `batch`."""
        critic, layout = self.critic, batch.layout
        critic.set_reward_scale(self.mixer.reward_scale.scale)
        critic.update_count += 1
        warmup = min(int(critic.update_count) / WARMUP_UPDATES, 1)
        rate = warmup * self._learning_rate.get_value(step)
        ModelUtils.update_learning_rate(self.optimizer, rate)
        # Before the task reward distinguishes episodes, its normalized advantages are only noise.
        is_trained = [bool(self.mixer.is_task_informative or self._cloning), True]
        targets, stats = self._prepare_targets(batch, is_trained, step)

        item_count = len(layout.lengths if critic.memory_size else layout.step_rows)
        batch_count = np.clip(
            round(len(layout.step_rows) / self._settings.batch_size), 1, item_count
        )
        with center_inputs(self.optimizer, self.networks.get_image_layers()):
            losses = apply_gradients(
                self.optimizer,
                shuffle_batches(item_count, batch_count, 1, self.rng),
                partial(self._backpropagate, batch, targets, is_trained),
                max_grad_norm=0,
            )
        stats |= self._update_stock_signals(batch)
        loss = float(torch.stack(losses).mean())
        return stats | {"Losses/Value Loss": loss, "Policy/Learning Rate": rate}

    @torch.no_grad()
    def _prepare_targets(
        self, batch: ReplayBatch, is_trained: list[bool], step: int
    ) -> tuple[Targets, dict[str, float]]:
        layout, t = batch.layout, batch.transitions
        outputs = self.networks.run(t.obs, batch.memory, batch.action_mask, layout.lengths + 1)
        get_buffer = cache(lambda: t.to_agent_buffer(to_tensor(layout.step_rows)))
        rewards = to_tensor(self.mixer.compute_replay_rewards(batch.segments, get_buffer))
        targets = compute_targets(
            batch, outputs, rewards, self.features, self.mixer.gammas, self._settings.lambd
        )
        if not self.mixer.is_task_informative:
            targets.advantages[:, TASK], targets.imitation[:] = 0, 0
        if cloning := self._cloning:
            decay = compute_linear_decay(step, cloning.steps or DEFAULT_CLONING_STEPS)
            weights = [
                CLONING_WEIGHT * cloning.strength * decay * s.is_demonstration
                for s in batch.segments
            ]
            targets.imitation.add_(
                to_tensor(np.repeat(np.array(weights, np.float32), layout.lengths + 1))
            )
        for role, policy in enumerate(outputs.policies):
            if is_trained[role]:
                self.temperatures.update(role, policy)
        value = (
            float(targets.returns[layout.step_rows, TASK].mean()) * self.mixer.reward_scale.scale
        )
        return targets, {"Policy/Extrinsic Value Estimate": value}

    def _backpropagate(
        self, batch: ReplayBatch, targets: Targets, is_trained: list[bool], indices: np.ndarray
    ) -> Tensor:
        """`indices` selects segments if the networks have memory, and otherwise steps."""
        layout, memory = batch.layout, batch.memory
        if self.critic.memory_size:
            lengths, memory = layout.lengths[indices], memory[to_tensor(indices)]
            starts = layout.first_rows[indices]
            rows = to_tensor(np.concatenate([np.arange(*x) for x in zip(starts, starts + lengths)]))
        else:
            lengths, rows = layout.lengths, to_tensor(layout.step_rows[indices])
        t = batch.transitions
        obs, continuous, discrete, targets = map_tensors(
            lambda column: column.index_select(0, rows), [t.obs, t.continuous, t.discrete, targets]
        )
        mask = None if batch.action_mask is None else batch.action_mask[rows]
        outputs = self.networks.run(obs, memory, mask, lengths)
        errors = compute_action_values(outputs.values, targets.features[:, None]) - targets.returns
        loss = critic_loss = errors.square().sum()
        for role, policy in enumerate(outputs.policies):
            if is_trained[role]:
                imitation = (targets.imitation, continuous, discrete) if role == TASK else None
                loss = loss + compute_actor_loss(
                    policy,
                    self.features,
                    targets.advantages[:, role],
                    self.temperatures[role],
                    imitation,
                )
        (loss / len(rows)).backward()
        return critic_loss.detach() / len(rows)

    def _update_stock_signals(self, batch: ReplayBatch) -> dict[str, float]:
        stats: dict[str, float] = {}
        for provider in self.mixer.stock_providers.values():
            rows = self.rng.permutation(batch.layout.step_rows)[:STOCK_SIGNAL_BATCH_SIZE]
            stats |= provider.update(batch.transitions.to_agent_buffer(to_tensor(rows)))
        return stats
