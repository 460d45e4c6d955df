"""ML-Agents' PPO losses, split into an actor loss and a critic loss."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from mlagents.trainers.ppo.optimizer_torch import TorchPPOOptimizer
from mlagents.trainers.torch_entities.utils import ModelUtils
from torch import Tensor

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.core.gradients import apply_gradients, create_adam
from mlagents_rcgvf.rollouts.buffer import Samples
from mlagents_rcgvf.rollouts.tensors import MAX_SLICE_VALUES, map_tensors
from mlagents_rcgvf.signals.mixer import RewardMixer
from mlagents_rcgvf.trainers.common.background import Stats
from mlagents_rcgvf.trainers.common.distribution import ActionDistribution
from mlagents_rcgvf.trainers.common.kernels import use_fast_kernels
from mlagents_rcgvf.trainers.common.layers import center_inputs, get_plain_layers
from mlagents_rcgvf.trainers.ppo.entropy import EntropyController, compute_relative_entropy
from mlagents_rcgvf.trainers.ppo.targets import PPOColumns, compute_critic_values

LossAndStats = tuple[Tensor, dict[str, float]]
LossFunction = Callable[[Samples[PPOColumns], np.ndarray], LossAndStats]


@checked
class FastPPOOptimizer(TorchPPOOptimizer):
    """It has the modules of `ppo`, so the two trainers can resume each other's checkpoints."""

    def __init__(self, *args: Any):
        super().__init__(*args)
        use_fast_kernels(self.critic)
        self.mixer = RewardMixer(self.reward_signals, self.trainer_settings.max_steps)
        self.mixer.initialize_value_heads([self.critic])
        self.entropy_controller = EntropyController()

    @override
    def get_modules(self) -> dict[str, Any]:
        return super().get_modules() | self.mixer.get_modules()

    def advance_schedules(self, samples: Samples[PPOColumns]) -> dict[str, float]:
        """Call before each update, with its samples."""
        step = self.policy.get_current_step()
        self._learning_rate = self.decay_learning_rate.get_value(step)
        self._epsilon = self.decay_epsilon.get_value(step)
        self._beta = self.decay_beta.get_value(step)
        s, actions = self.hyperparameters, self.policy.behavior_spec.action_spec
        if s.target_entropy and s.beta and actions.discrete_branches:
            columns, rows = samples.columns, samples.step_rows
            entropy = compute_relative_entropy(
                columns.log_probs[rows, actions.continuous_size :],
                columns.action_mask[rows],
                actions.discrete_branches,
            )
            target = s.target_entropy * self._beta / s.beta
            self._beta *= self.entropy_controller.update(entropy, target)
        return {
            "Policy/Learning Rate": self._learning_rate,
            "Policy/Epsilon": self._epsilon,
            "Policy/Beta": self._beta,
        }

    def optimize_actor(self, samples: Samples[PPOColumns], batches: list[np.ndarray]) -> Stats:
        return self._optimize(self.compute_actor_loss, self.policy.actor, samples, batches)

    def optimize_critic(self, samples: Samples[PPOColumns], batches: list[np.ndarray]) -> Stats:
        return self._optimize(self.compute_critic_loss, self.critic, samples, batches)

    def compute_actor_loss(
        self, samples: Samples[PPOColumns], window_indices: np.ndarray
    ) -> LossAndStats:
        """With a shared critic, this includes the critic's loss from the same forward pass."""
        columns, t, actor = samples.columns, samples.columns.transitions, self.policy.actor
        windows, mask, states = samples.select_windows(window_indices)
        rows, mask, memory = windows.flatten(), mask.flatten(), states[None, :, : actor.memory_size]
        continuous, discrete, old_log_probs, action_mask, advantages = (
            column.index_select(0, rows)
            for column in (
                t.continuous,
                t.discrete,
                columns.log_probs,
                columns.action_mask,
                columns.advantages,
            )
        )
        encoding, _ = actor.network_body(
            t.select_observations(rows), None, memory, windows.shape[1]
        )
        masked = action_mask if action_mask.any() else None
        distribution = ActionDistribution(actor.action_model, encoding, masked)
        actions = distribution.evaluate(continuous, discrete)
        loss = ModelUtils.trust_region_policy_loss(
            advantages, actions.log_probs, old_log_probs, mask, self._epsilon
        )
        entropy = (actions.entropy * mask).sum() / mask.sum()
        total, stats = loss - self._beta * entropy, {"Losses/Policy Loss": loss.item()}
        if self.critic is not actor:
            return total, stats
        values = torch.stack(list(actor.value_heads(encoding).values()), 1)
        value_loss, value_stats = self._compute_value_loss(values, columns, rows, mask)
        return total + value_loss, stats | value_stats

    def compute_critic_loss(
        self, samples: Samples[PPOColumns], window_indices: np.ndarray
    ) -> LossAndStats:
        windows, mask, states = samples.select_windows(window_indices)
        rows, memory = windows.flatten(), states[None, :, self.policy.actor.memory_size :]
        obs = samples.columns.transitions.select_observations(rows)
        values, _ = compute_critic_values(self.critic, obs, memory, windows.shape[1])
        return self._compute_value_loss(values, samples.columns, rows, mask.flatten())

    def _compute_value_loss(
        self, values: Tensor, columns: PPOColumns, rows: Tensor, mask: Tensor
    ) -> LossAndStats:
        # ML-Agents clips values around the returns, which overwrite its old values. That clip
        # is never active, so its loss is the plain squared error.
        returns = columns.returns.index_select(0, rows)
        errors = (values - returns).square()
        if limit := self.hyperparameters.value_clip:
            old = columns.values.index_select(0, rows)
            errors = errors.maximum((values.clamp(old - limit, old + limit) - returns).square())
        loss = (errors.mean(1) * mask).sum() / mask.sum()
        return 0.5 * loss, {"Losses/Value Loss": loss.item()}

    def _optimize(
        self,
        compute_loss: LossFunction,
        network: Any,
        samples: Samples[PPOColumns],
        batches: list[np.ndarray],
    ) -> Stats:
        """Take one Adam step on `network` per batch. Adam is elementwise, so stepping the two
        networks separately gives the same result as stepping them together."""
        adam, s = create_adam(network.parameters(), self._learning_rate), self.hyperparameters
        adam.state = self.optimizer.state  # The optimizer of `ppo` is the one that is saved.
        for parameter in adam.param_groups[0]["params"]:
            if moments := adam.state.get(parameter):
                moments["step"] = moments["step"].to(parameter.device)
        backward = partial(_accumulate_gradient, compute_loss, samples)
        with center_inputs(adam, get_plain_layers(network.network_body) if s.center_inputs else []):
            return apply_gradients(adam, batches, backward, s.max_grad_norm)


def _accumulate_gradient(
    compute_loss: LossFunction, samples: Samples[PPOColumns], window_indices: np.ndarray
) -> dict[str, float]:
    """On a CPU, a batch of large images is processed in slices that fit the cache."""
    row_sizes: list[int] = []
    map_tensors(lambda column: row_sizes.append(math.prod(column.shape[1:])), samples.columns)
    slice_count = math.ceil(
        samples.windows[window_indices].size * sum(row_sizes) / MAX_SLICE_VALUES
    )
    slice_count = min(slice_count, len(window_indices)) if samples.states.is_cpu else 1
    step_count, means = samples.padding_mask[window_indices].sum(), defaultdict[str, float](float)
    for part in np.array_split(window_indices, slice_count):
        loss, stats = compute_loss(samples, part)
        share = float(samples.padding_mask[part].sum() / step_count)
        loss.backward(loss.new_tensor(share))
        for tag, stat in stats.items():
            means[tag] += share * stat
    return {tag: abs(mean) for tag, mean in means.items()}  # ML-Agents charts absolute losses.
