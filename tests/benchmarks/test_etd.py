import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from signal_data import VECTOR, cut, episode, observe

from benchmarks import etd
from mlagents_rcgvf.settings.signals import RCGVFSettings


def plain_distances(x, y):
    one, two = (x[:, None] - y).chunk(2, -1)
    return one.amax(-1).relu() + two.norm(dim=-1)


@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 5))
def test_distances_and_their_gradients_are_those_of_the_formula(seed, rows, columns):
    generator = torch.Generator().manual_seed(seed)
    x, y = (torch.randn(n, 8, generator=generator, requires_grad=True) for n in (rows, columns))
    found, expected = etd.distances(x, y), plain_distances(x, y)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(d.sum(), (x, y)) for d in (found, expected)))


def test_futures_are_geometric_within_what_remains():
    offsets = etd.future_offsets(np.full(100_000, 100), np.random.default_rng(0))
    k = np.arange(1, 101)
    assert (offsets.min(), offsets.max()) == (1, 100)
    assert offsets.mean() == pytest.approx(np.average(k, weights=etd.DISCOUNT**k), rel=0.01)


def make_signal():
    torch.manual_seed(0)
    return etd.ETDSignal("etd", VECTOR, RCGVFSettings(), 0)


def test_a_step_is_paid_its_least_distance_from_the_episode_so_far_across_cuts(monkeypatch):
    monkeypatch.setattr(etd, "scale_bonus", lambda bonus, mean: bonus)
    signal, whole = make_signal(), episode(12)
    z = signal.distance(torch.tensor(whole.obs[0])).detach()
    expected = [plain_distances(z[:t], z[t : t + 1]).min() for t in range(1, 13)]
    found = np.concatenate([observe(signal, [part]) for part in cut(whole, [3, 7])])
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_it_trains_once_a_rollout_is_full_and_learns_which_steps_share_an_episode(monkeypatch):
    monkeypatch.setattr(etd, "ROLLOUT", 256)
    monkeypatch.setattr(etd, "BATCH", 32)
    signal, losses = make_signal(), []
    for place in np.tile(np.eye(4, dtype=np.float32), (24, 1)):
        stay = episode(16)
        stay.obs[0][:] = np.resize(place, stay.obs[0].shape[1])
        observe(signal, [stay])
        losses.append(signal.optimize_predictor())
    assert [i for i, loss in enumerate(losses) if loss] == list(range(15, 96, 16))
    assert losses[-1] == pytest.approx(np.log(32 / 4), abs=0.2)  # A quarter of a batch looks alike.
