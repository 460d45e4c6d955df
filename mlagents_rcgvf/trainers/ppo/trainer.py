"""`trainer_type: fast_ppo`: ML-Agents' PPO on arrays, which learns while the game continues."""

import math
from functools import cache, partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents_envs.base_env import BehaviorSpec
from torch import Tensor

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.core.schedules import compute_linear_decay
from mlagents_rcgvf.rollouts.buffer import RolloutBuffer, Samples
from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.rollouts.segments import Episode, create_layout, split_by_episode_order
from mlagents_rcgvf.rollouts.tensors import to_float
from mlagents_rcgvf.signals.mixer import EXTRINSIC
from mlagents_rcgvf.trainers.common.background import Stats
from mlagents_rcgvf.trainers.common.collector import Rollout
from mlagents_rcgvf.trainers.common.layers import calibrate_layers, is_untrained
from mlagents_rcgvf.trainers.common.segment_trainer import SegmentTrainer
from mlagents_rcgvf.trainers.common.transitions import (
    Transitions,
    gather_column,
    gather_transitions,
    to_tensor,
)
from mlagents_rcgvf.trainers.ppo.optimizer import FastPPOOptimizer
from mlagents_rcgvf.trainers.ppo.policy import LaggedPolicy
from mlagents_rcgvf.trainers.ppo.targets import PPOColumns, compute_targets, compute_values

# Segments are evaluated in groups, which end at either limit or when an update is due.
MAX_GROUP_STEPS = 4096
MAX_GROUP_VALUES = 3_000_000


@checked
class FastPPOTrainer(SegmentTrainer):
    def __init__(self, *args: Any):
        super().__init__(*args)
        self._pending_groups: list[list[Rollout]] = [[]]
        self._group_step_count = 0  # Of the last group.
        self._buffer: RolloutBuffer[PPOColumns] = RolloutBuffer(
            2 * self.hyperparameters.buffer_size
        )
        self._buffered_step_count = 0  # Padding counts, as it does in `ppo`.
        self._critic_memories: WeakKeyDictionary[Episode, Tensor] = WeakKeyDictionary()

    @staticmethod
    @override
    def get_trainer_name() -> str:
        return "fast_ppo"

    @override
    def create_policy(
        self, parsed_behavior_id: BehaviorIdentifiers, behavior_spec: BehaviorSpec
    ) -> LaggedPolicy:
        settings, s = self.trainer_settings, self.hyperparameters
        streams = [kind.value for kind in settings.reward_signals] if s.shared_critic else None
        policy = LaggedPolicy(
            self.seed, behavior_spec, settings.network_settings, self._get_correlation, streams
        )
        if gaussian := policy.actor.action_model._continuous_distribution:
            gaussian.log_sigma.data.fill_(math.log(s.initial_std))
        return policy

    @override
    def create_optimizer(self) -> FastPPOOptimizer:
        return FastPPOOptimizer(self.policy, self.trainer_settings)

    @override
    def save_model(self) -> None:
        if self.policy:  # Creating it may have failed.
            self.policy.wait_for_actor_update()
        super().save_model()

    def store_segment(self, rollout: Rollout) -> None:
        window = self.policy.sequence_length
        self._buffered_step_count += math.ceil(len(rollout) / window) * window
        self._pending_groups[-1].append(rollout)
        self._group_step_count += len(rollout)
        width = sum(obs[0].size for obs in rollout.obs)
        if self._group_step_count >= min(MAX_GROUP_STEPS, MAX_GROUP_VALUES / width):
            self._pending_groups.append([])
            self._group_step_count = 0
            if not self.policy.is_lagging:  # Otherwise the game would wait for the update.
                self._evaluate_pending()

    @override
    def _is_ready_update(self) -> bool:
        is_ready = self._buffered_step_count > self.hyperparameters.buffer_size
        if is_ready:
            self._evaluate_pending()
        return is_ready

    def update(self) -> None:
        optimizer, policy, s = self.optimizer, self.policy, self.hyperparameters
        samples, self._buffered_step_count = self._buffer.pop_samples(), 0
        advantages = samples.columns.advantages
        if s.normalize_advantages:
            steps = advantages[samples.step_rows]
            advantages.sub_(steps.mean()).div_(steps.std(correction=0) + 1e-10)
        else:  # Convert ML-Agents' mean over the signals to the advantage of their summed reward.
            advantages.mul_(len(optimizer.reward_signals))

        # As in `ppo`, all batches have the same size, and an epoch drops its remainder.
        size = max(s.batch_size // policy.sequence_length, 1)
        count = len(samples.windows) // size
        batches: list[np.ndarray] = []
        for _ in range(s.num_epoch):
            order = np.random.permutation(len(samples.windows))  # noqa: NPY002 - seeded by --seed
            batches += list(order[: count * size].reshape(count, size))

        stats = [optimizer.advance_schedules(samples)]
        self.updater.submit(partial(self._update_critic_and_predictors, samples, batches))
        update_actor = partial(optimizer.optimize_actor, samples, batches)
        lag = round(s.policy_lag * s.buffer_size)
        policy.update_actor(partial(self.updater.submit, update_actor), lag)
        stats += self._update_stock_signals(samples, batches)
        if optimizer.bc_module:
            policy.wait_for_actor_update()
            stats.append(optimizer.bc_module.update())
        self.updater.report_means(stats)

    def _get_correlation(self) -> float:
        """It decays, because the exported model draws independent noise at every step."""
        if not self.should_still_train:
            return 0.0
        decay = compute_linear_decay(self.get_step, self.get_max_steps)
        return self.hyperparameters.noise_correlation * decay

    def _evaluate_pending(self) -> None:
        self.wait_for_update()
        groups, self._pending_groups, self._group_step_count = self._pending_groups, [[]], 0
        for rollouts in chain.from_iterable(map(split_by_episode_order, groups)):
            self._buffer.add(self._evaluate(rollouts))

    @torch.no_grad()
    def _evaluate(self, rollouts: list[Rollout]) -> Samples[PPOColumns]:
        """`rollouts` holds at most one segment of each episode."""
        layout = create_layout(rollouts)
        transitions = gather_transitions(rollouts, layout)
        get_buffer = cache(lambda: transitions.to_agent_buffer(to_tensor(layout.step_rows)))
        self._fit_input_layers(transitions, get_buffer)
        values, critic_states = self._advance_critic(rollouts, layout, transitions)
        rewards = self._observe_rewards(rollouts, layout, get_buffer)

        terminal = np.array([rollout.terminal for rollout in rollouts])
        discounts = []
        for signal, mean in zip(self.mixer.providers.values(), values[layout.step_rows].mean(0)):
            last_discount = np.where(terminal & (not signal.ignore_done), 0, signal.gamma)
            discounts.append(layout.fill_steps(signal.gamma, last_discount))
            tag = f"Policy/{signal.name.capitalize()} Value Estimate"
            self.stats_reporter.add_stat(tag, float(mean))
        targets = compute_targets(layout, values, rewards, discounts, self.hyperparameters.lambd)
        log_probs, action_mask, memory = (
            gather_column(rollouts, layout, name) for name in ("log_probs", "action_mask", "memory")
        )
        columns = PPOColumns(transitions, log_probs, action_mask, values, *targets)

        windows, mask = layout.split_windows(self.policy.sequence_length)
        return Samples(columns, windows, mask, torch.cat([memory[windows[:, 0]], critic_states], 1))

    def _fit_input_layers(self, transitions: Transitions, get_buffer: Any) -> None:
        networks = self.policy.actor, self.optimizer.critic
        if self.policy.normalize:
            for network in networks:
                network.update_normalization(get_buffer())
        if gain := self.hyperparameters.layer_gain:
            for body in (network.network_body for network in networks):
                if is_untrained(body):
                    calibrate_layers(body, [to_float(obs) for obs in transitions.obs], gain)

    def _advance_critic(
        self, rollouts: list[Rollout], layout: Layout, transitions: Transitions
    ) -> tuple[Tensor, Tensor]:
        """Return the values and each window's memory, and store each episode's final memory."""
        critic, stored = self.optimizer.critic, self._critic_memories
        zeros = transitions.reward.new_zeros(critic.memory_size)
        memories = torch.stack([stored.get(rollout.episode, zeros) for rollout in rollouts])
        continuing = np.array([not rollout.done_reached for rollout in rollouts])
        values, window_memories, memories = compute_values(
            critic, transitions, layout, memories, continuing, self.policy.sequence_length
        )
        if critic.memory_size:
            stored.update((r.episode, memory.clone()) for r, memory in zip(rollouts, memories))
        return values, window_memories

    def _observe_rewards(
        self, rollouts: list[Rollout], layout: Layout, get_buffer: Any
    ) -> list[np.ndarray]:
        """Pass the segments to the mixer, chart their rewards, and return the learning rewards."""
        outputs, rewards = self.mixer.observe_segments(rollouts, self.get_step), {}
        for name, provider in self.mixer.providers.items():
            if name in outputs:
                raw_reward = outputs[name].bonus
            elif name == EXTRINSIC:
                raw_reward = np.concatenate([rollout.reward for rollout in rollouts])
            else:
                raw_reward = provider.evaluate(get_buffer())
            rewards[name] = raw_reward
        starts = layout.step_ends - layout.lengths
        sums = zip(
            *(np.add.reduceat(self.mixer.compute_reward(*x), starts) for x in rewards.items())
        )
        for rollout, reward_sums in zip(rollouts, sums):
            self.statistics.add_signal_rewards(rollout, dict(zip(rewards, reward_sums)))
        return [self.mixer.compute_learning_reward(*x) for x in rewards.items()]

    def _update_critic_and_predictors(self, samples: Samples, batches: list[np.ndarray]) -> Stats:
        stats = [provider.update() for provider in self.mixer.bonus_providers.values()]
        if not self.hyperparameters.shared_critic:
            stats += self.optimizer.optimize_critic(samples, batches)
        return stats

    def _update_stock_signals(self, samples: Samples, batches: list[np.ndarray]) -> Stats:
        """They train on this thread, because they draw from torch's global generator."""
        signals, stats = self.mixer.stock_providers.values(), []
        for window_indices in batches if signals else ():
            rows, mask, _ = samples.select_windows(window_indices)
            buffer = samples.columns.transitions.to_agent_buffer(rows[mask])
            stats += [signal.update(buffer) for signal in signals]
        return stats
