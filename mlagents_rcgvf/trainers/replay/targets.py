"""The critic's targets and the actors' objectives for a replayed batch, without side effects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.core.returns import compute_lambda_returns
from mlagents_rcgvf.rollouts.layout import Layout
from mlagents_rcgvf.trainers.common.transitions import to_tensor
from mlagents_rcgvf.trainers.replay.action_features import ActionFeatures
from mlagents_rcgvf.trainers.replay.batch import ReplayBatch
from mlagents_rcgvf.trainers.replay.networks import BONUS, TASK, NetworkOutputs

TRACE_EXPONENT = 0.35
IMITATION_LAMBDA = 0.97
IMITATION_WEIGHT, MAX_IMITATION_GAIN = 0.25, 5.0


class Targets(NamedTuple):
    features: Tensor  # [rows, F]: φ of the action that was taken.
    returns: Tensor  # [rows, heads]
    advantages: Tensor  # [rows, heads, F]: weights w, with a deviation of 1 over the batch.
    imitation: Tensor  # [rows]: how strongly the actor imitates the action that was taken.


def compute_action_values(outputs: Tensor, features: Tensor) -> Tensor:
    """Return V + w · φ, from the critic's `outputs` [..., 1 + F] and `features` φ [..., F]."""
    return outputs[..., 0] + (outputs[..., 1:] * features).sum(-1)


def compute_segment_returns(
    layout: Layout, terminal: np.ndarray, r_t: Tensor, v: Tensor, gamma: float, trace: Tensor
) -> Tensor:
    """Peng's Q(λ): G_t = r_t + γ ((1 - trace_{t+1}) v_{t+1} + trace_{t+1} G_{t+1}).

    `r_t` and the result are [steps]. `v` and `trace` are [rows], and `terminal` is [segments]. A
    segment bootstraps from its last row unless it is terminal, so truncation is not termination.
    """
    next_rows = to_tensor(layout.step_rows + 1)
    discount_t = to_tensor(layout.fill_steps(gamma, gamma * ~terminal))
    trace_tp1 = trace[next_rows] * to_tensor(layout.fill_steps(1, 0))
    return compute_lambda_returns(r_t, discount_t, v[next_rows], trace_tp1)


def compute_targets(
    batch: ReplayBatch,
    outputs: NetworkOutputs,
    rewards: Tensor,
    features: ActionFeatures,
    gammas: Sequence[float],
    lambd: float,
) -> Targets:
    """`rewards` is [heads, steps]. The task head evaluates the actor, and the other the explorer.

    The trace is λ min(1, π/μ)^TRACE_EXPONENT, so a return follows another policy's actions only as
    far as this policy might have taken them too.
    """
    layout, t = batch.layout, batch.transitions
    terminal = np.array([segment.terminal for segment in batch.segments])
    returns, values = [], []
    for head, policy in (TASK, outputs.policies[0]), (BONUS, outputs.policies[-1]):
        v = compute_action_values(outputs.values[:, head], features.compute_expectation(policy))
        log_ratio = policy.evaluate(t.continuous, t.discrete).log_probs.sum(1) - batch.log_probs
        trace = lambd * (TRACE_EXPONENT * log_ratio.clamp(max=0)).exp()
        returns.append(
            compute_segment_returns(layout, terminal, rewards[head], v, gammas[head], trace)
        )
        values.append(v)

    weights = outputs.values[..., 1:]
    variances = features.compute_variance(weights)
    deviations = variances.mean(0).sqrt() + 1e-12
    advantages = weights / deviations[:, None]
    # Self-imitation: where what followed was better than the actor expects, whoever acted.
    v, trace = values[TASK], torch.full_like(values[TASK], IMITATION_LAMBDA)
    achieved = compute_segment_returns(layout, terminal, rewards[TASK], v, gammas[TASK], trace)
    gain = (layout.to_rows(achieved) - v) / deviations[TASK]
    return Targets(
        features.encode(t.continuous, t.discrete),
        layout.to_rows(torch.stack(returns, 1)),
        advantages,
        IMITATION_WEIGHT * gain.clamp(0, MAX_IMITATION_GAIN),
    )
