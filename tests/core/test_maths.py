import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mlagents.trainers.trainer.trainer_utils import get_gae
from training import TESTS

from mlagents_rcgvf.core import bonus
from mlagents_rcgvf.core.returns import compute_lambda_returns
from mlagents_rcgvf.core.scaling import RunningMean, Standardizer
from mlagents_rcgvf.rollouts.layout import Layout

lengths = st.lists(st.integers(1, 12), min_size=1, max_size=5)


def test_returns_and_bonus_equal_those_of_the_authors_code():
    """The file names its source."""
    cases = json.loads((TESTS / "data/reference_values.json").read_text())["cases"]
    assert len(cases) == 5
    for case in cases:
        z, m, v, v_last, g, expected = (
            torch.tensor(case[key], dtype=torch.float64)
            for key in ("z", "m", "v", "v_T", "G", "bonus")
        )
        v_next = torch.cat([v[:, 1:], v_last[:, None]], 1)
        for n in range(z.shape[1]):
            lambdas = torch.full_like(m[:, n], case["lambda_z"])
            returns = compute_lambda_returns(
                z[:, n, None], case["gamma_z"] * m[:, n], v_next[:, :, n].transpose(0, 1), lambdas
            )
            np.testing.assert_allclose(returns, g[:, :, n].transpose(0, 1), atol=1e-12)
            actual = bonus.compute_error_variance(returns, v[:, :, n].transpose(0, 1))
            np.testing.assert_allclose(actual, expected[:, n], rtol=1e-10)


def test_bonuses_on_values_computed_directly():
    g, v = torch.tensor([[4.0, 4.0], [3.0, 2.0]]), torch.tensor([[1.0, 0.0], [3.0, 4.0]])
    assert bonus.compute_error_norm(g, v) == pytest.approx((5 + 2) / 2)
    assert bonus.compute_error_variance(g, v) == pytest.approx(4.5 * 2 + 10 * 8)
    assert bonus.compute_error_std(g, v) == pytest.approx(4.5 * 2**0.5 + 10 * 8**0.5)


@given(lengths, st.floats(0, 1), st.floats(0, 1))
def test_rollouts_laid_end_to_end_give_the_advantages_of_mlagents(lengths, gamma, lambd):
    layout, rng = Layout(lengths), np.random.default_rng(0)
    v, r = (rng.normal(size=n).astype(np.float32) for n in (layout.num_rows, sum(lengths)))
    arguments = (
        r,
        layout.fill_steps(gamma, gamma),
        v[layout.step_rows + 1],
        layout.fill_steps(lambd, 0),
    )
    returns = compute_lambda_returns(*map(torch.tensor, arguments)).numpy() - v[layout.step_rows]
    stock = [
        get_gae(rewards, v[first:last], v[last], gamma, lambd)
        for rewards, first, last in zip(
            np.split(r, layout.step_ends[:-1]), layout.first_rows, layout.last_rows
        )
    ]
    np.testing.assert_allclose(returns, np.concatenate(stock), atol=1e-4)


def test_running_mean_is_plain_at_first_and_forgets_later():
    mean = RunningMean(horizon=1e6)
    mean.add(1.0, 10)
    mean.add(5.0, 30)
    assert float(mean.mean) == pytest.approx(4, rel=1e-4)
    for _ in range(100):
        mean.add(2.0, 10**5)
    assert float(mean.mean) == pytest.approx(2)


def test_standardizer_removes_the_unit_and_keeps_relative_sizes():
    x = torch.tensor([[-1.0, -7.0], [1.0, 7.0]]) * 1e6 + 3e6
    scale = Standardizer((2,))
    scale.observe(x)
    scale.refresh()
    np.testing.assert_allclose(scale(x), [[-0.2, -1.4], [0.2, 1.4]], rtol=1e-5)
