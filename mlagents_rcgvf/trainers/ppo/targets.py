"""Values, returns and advantages for many segments at once. Nothing here has side effects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.core.returns import compute_lambda_returns
from mlagents_rcgvf.rollouts.layout import Layout, unroll
from mlagents_rcgvf.rollouts.tensors import to_float
from mlagents_rcgvf.trainers.common.transitions import Transitions, to_tensor


class PPOColumns(NamedTuple):
    transitions: Transitions
    log_probs: Tensor  # Of the policy that acted.
    action_mask: Tensor
    values: Tensor  # [rows, signals], before the update.
    returns: Tensor  # [rows, signals]
    advantages: Tensor  # [rows], the mean over the signals.


def compute_critic_values(
    critic: Any, obs: list[Tensor], memory: Tensor | None = None, length: int = 1
) -> tuple[Tensor, Tensor]:
    """Return the values [N, signals] and the new memory."""
    heads, memory = critic.critic_pass(obs, memory, length)
    return torch.stack(list(heads.values()), 1), memory


def compute_values(
    critic: Any,
    transitions: Transitions,
    layout: Layout,
    memories: Tensor,
    continuing: np.ndarray,
    sequence_length: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the values of all rows, the memory of each window, and the final `memories`."""
    if not critic.memory_size:
        values, _ = compute_critic_values(critic, [to_float(obs) for obs in transitions.obs])
        return values, values.new_empty(len(layout.step_rows), 0), memories

    def run_critic(rows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        obs = transitions.select_observations(rows.flatten())
        values, state = compute_critic_values(critic, obs, state[None], rows.shape[1])
        return values.unflatten(0, rows.shape), state[0]

    return unroll(run_critic, layout, memories, continuing, sequence_length)


def compute_targets(
    layout: Layout,
    values: Tensor,
    rewards: Sequence[np.ndarray],
    discounts: Sequence[np.ndarray],
    lambd: float,
) -> tuple[Tensor, Tensor]:
    """Return the λ-returns and advantages. `rewards` and `discounts` are [steps] per signal."""
    steps, lambda_t = to_tensor(layout.step_rows), to_tensor(layout.fill_steps(lambd, 0))
    per_signal = [
        compute_lambda_returns(to_tensor(r_t), to_tensor(discount_t), v[steps + 1], lambda_t)
        for r_t, discount_t, v in zip(rewards, discounts, values.unbind(1))
    ]
    returns = torch.stack(per_signal, 1)
    advantages = (returns - values[steps]).mean(1)
    return layout.to_rows(returns), layout.to_rows(advantages)
