"""Truncated λ-returns, for the targets of the predictor and the critics."""

import numba
import numpy as np
import torch
from torch import Tensor


def compute_lambda_returns(
    r_t: Tensor, discount_t: Tensor, v_tp1: Tensor, lambda_t: Tensor
) -> Tensor:
    """G_t = r_t + discount_t ((1 - λ_t) v_{t+1} + λ_t G_{t+1}), with G_T = v_T.

    `v_tp1` and the result are [T, ...], and `r_t` broadcasts to them; the others are [T].
    Segments can be concatenated by setting λ to 0 on the last step of each.
    """
    per_step = (-1, *[1] * (v_tp1.ndim - 1))
    lambda_t = torch.cat([lambda_t[:-1], lambda_t.new_zeros(1)])
    one_step_t = torch.addcmul(r_t, (discount_t * (1 - lambda_t)).view(per_step), v_tp1)
    g_t = one_step_t.reshape(len(one_step_t), -1).cpu().contiguous()
    _accumulate(g_t.numpy(), (discount_t * lambda_t).cpu().numpy())
    return g_t.view(v_tp1.shape).to(v_tp1.device)


@numba.njit(cache=True, nogil=True)
def _accumulate(g: np.ndarray, carry: np.ndarray) -> None:
    for t in range(len(g) - 2, -1, -1):
        for j in range(g.shape[1]):
            g[t, j] += carry[t] * g[t + 1, j]
