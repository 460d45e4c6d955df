"""The published bonuses. Returns `g` and values `v` are [..., heads, features]; results [...]."""

import torch
from torch import Tensor


def compute_error(g: Tensor, v: Tensor) -> Tensor:
    """Squared error of each feature, averaged over the heads: [..., features]."""
    return (g - v).square().mean(-2)


def compute_variance(v: Tensor) -> Tensor:
    """Unbiased variance of each feature across the heads: [..., features]."""
    return (v - v.mean(-2, keepdim=True)).square().sum(-2) / (v.shape[-2] - 1)


def compute_error_norm(g: Tensor, v: Tensor) -> Tensor:
    """‖G - v‖₂, averaged over the heads: the workshop paper's bonus."""
    return torch.linalg.vector_norm(g - v, dim=-1).mean(-1)


def compute_error_variance(g: Tensor, v: Tensor) -> Tensor:
    """Σ_j error_j · variance_j: the 2022 paper's bonus."""
    return (compute_error(g, v) * compute_variance(v)).sum(-1)


def compute_error_std(g: Tensor, v: Tensor) -> Tensor:
    """Σ_j error_j · √variance_j: an option of the authors' code for the lock."""
    return (compute_error(g, v) * compute_variance(v).sqrt()).sum(-1)


BONUSES = {
    "error_norm": compute_error_norm,
    "error_variance": compute_error_variance,
    "error_std": compute_error_std,
}
