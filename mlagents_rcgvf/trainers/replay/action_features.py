"""Features of an action, in which the critic's advantage is linear.

    Q(s, a) = V(s) + w(s) · φ(a)

φ is a one-hot vector for each branch, and Legendre polynomials of each continuous action. One pass
of the critic therefore scores every action, and a policy's expected advantage is w(s) · E[φ(a)].
"""

from typing import Any

import numpy as np
import scipy.linalg
import torch
from mlagents_envs.base_env import ActionSpec
from torch import Tensor, nn

from mlagents_rcgvf.trainers.common.distribution import (
    ACTION_SCALE,
    ActionDistribution,
    join_columns,
)

DEGREE = 3
QUADRATURE_POINTS = 5


class ActionFeatures(nn.Module):
    """Every feature has a mean of 0 over uniformly random actions."""

    option_offsets: Tensor
    uniform: Tensor
    polynomials: Tensor
    nodes: Tensor
    node_weights: Tensor
    covariance: Tensor

    def __init__(self, spec: ActionSpec):
        super().__init__()
        branches, degrees = spec.discrete_branches, np.arange(1, DEGREE + 1)
        # Smaller features are learned more slowly, so simple shapes are preferred.
        deviations = 0.7 / degrees
        polynomials = np.zeros((DEGREE + 1, DEGREE))  # [power, feature]
        for degree, deviation in zip(degrees, deviations):
            coefficients = np.polynomial.legendre.leg2poly(np.eye(degree + 1)[degree])
            polynomials[: degree + 1, degree - 1] = (
                coefficients * deviation * np.sqrt(2 * degree + 1)
            )
        nodes, node_weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_POINTS)
        blocks = [np.eye(n) / n - 1 / n**2 for n in branches]
        blocks += [np.diag(deviations**2)] * spec.continuous_size
        constants = {
            "uniform": [1 / n for n in branches for _ in range(n)],
            "polynomials": polynomials,
            "nodes": nodes,
            "node_weights": node_weights / node_weights.sum(),
            "covariance": scipy.linalg.block_diag(*blocks),
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(np.float32(value)), persistent=False)
        offsets = torch.tensor(np.cumsum([0, *branches])[:-1])
        self.register_buffer("option_offsets", offsets, persistent=False)
        self._branches = list(map(int, branches))
        self.size = len(self.covariance)

    def encode(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """Return φ(a): [N, size]."""
        one_hot = continuous.new_zeros(len(discrete), len(self.uniform))
        one_hot.scatter_(1, discrete + self.option_offsets, 1)
        polynomials = self._compute_powers(continuous) @ self.polynomials
        return torch.cat([one_hot - self.uniform, polynomials.flatten(1)], 1)

    def compute_expectation(self, distribution: ActionDistribution) -> Tensor:
        """Return E[φ(a)]: [N, size]. It is exact for branches, and a quadrature for a Gaussian."""
        parts = []
        if distribution.probs:
            parts.append(join_columns(distribution.probs) - self.uniform)
        if distribution.normal is not None:
            parts.append(self.compute_polynomial_expectation(distribution.normal))
        return join_columns(parts)

    def compute_polynomial_expectation(self, normal: Any) -> Tensor:
        """Return the continuous actions' part of E[φ(a)]."""
        actions = torch.addcmul(normal.mean[..., None], normal.std[..., None].detach(), self.nodes)
        moments = (self._compute_powers(actions) * self.node_weights[:, None]).sum(2)
        return (moments @ self.polynomials).flatten(1)

    def split_weights(self, weights: Tensor) -> tuple[Tensor, ...]:
        """Split [N, size] into one part for each branch, and one for all continuous actions."""
        return weights.split([*self._branches, self.size - sum(self._branches)], 1)

    def compute_variance(self, weights: Tensor) -> Tensor:
        """Return the variance of `weights` · φ(a) over uniformly random actions: [...]."""
        return (weights @ self.covariance * weights).sum(-1).clamp(min=0)

    def _compute_powers(self, actions: Tensor) -> Tensor:
        x = (actions / ACTION_SCALE).clamp(-1, 1)
        powers = [torch.ones_like(x), x]
        for _ in range(DEGREE - 1):
            powers.append(powers[-1] * x)
        return torch.stack(powers, -1)
