import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scripted_game import Game
from torch import nn
from trainers import build, play

from mlagents_rcgvf.trainers.common.layers import (
    calibrate_layers,
    center_inputs,
    get_plain_layers,
    is_untrained,
)
from mlagents_rcgvf.trainers.ppo.trainer import FastPPOTrainer


def trainer_of(game, **changes):
    settings = {"hyperparameters": {"layer_gain": 2, "center_inputs": True}}
    return build(FastPPOTrainer, game, 8, signals=["extrinsic"], **settings, **changes)


def spreads(body, obs):
    """Of each layer's outputs, across the observations."""
    found, body = [], copy.deepcopy(body)
    for layer in get_plain_layers(body):
        layer.register_forward_hook(lambda _, __, y: found.append(y.var(0).mean().sqrt().item()))
    body(obs)
    return found


def test_calibration_makes_a_small_thing_on_a_plain_background_visible():
    game = Game(sensors=["camera"])
    body = trainer_of(game)[0].policy.actor.network_body
    images = torch.full((16, *game.spec.observation_specs[0].shape), 0.3)
    for i, image in enumerate(images):
        image[0, i : i + 6, i : i + 6] = 1
    assert spreads(body, [images])[-1] < 0.1
    calibrate_layers(body, [images], 2)
    assert spreads(body, [images]) == pytest.approx([2] * 5, rel=0.35)


def test_first_observations_that_are_all_alike_do_not_blow_the_weights_up():
    game = Game(sensors=["rays"])
    body = trainer_of(game)[0].policy.actor.network_body
    shape = (64, *game.spec.observation_specs[0].shape)
    calibrate_layers(body, [torch.ones(shape)], 2)
    assert max(spreads(body, [torch.rand(shape)])) < 50


@pytest.mark.parametrize(
    "sensors, network",
    [
        (["buffer", "goal", "rays"], {"normalize": True}),
        (["camera"], {"vis_encode_type": "resnet"}),
        (["rays"], {"memory": {"sequence_length": 4, "memory_size": 8}}),
    ],
)
def test_only_a_network_that_has_learned_nothing_is_calibrated(sensors, network):
    game = Game(sensors=sensors)
    trainer, collector = trainer_of(game, network_settings=network)
    bodies = trainer.policy.actor.network_body, trainer.optimizer.critic.network_body

    def after_more_play():
        for rollout in play(game, 20, collector)[0]:
            trainer._process_trajectory(rollout)
        trainer._evaluate_pending()
        return torch.cat([m.weight.flatten() for body in bodies for m in get_plain_layers(body)])

    assert all(map(is_untrained, bodies))
    calibrated = after_more_play()
    assert not any(map(is_untrained, bodies))
    assert after_more_play().equal(calibrated)
    trainer._update_policy()
    updated = after_more_play()
    assert updated.isfinite().all() and 0 < (updated - calibrated).abs().max() < 0.02


@given(st.integers(0, 99), st.booleans())
def test_a_centered_layer_learns_the_same_whatever_is_added_to_all_its_inputs(seed, image):
    torch.manual_seed(seed)
    plain = (nn.Conv2d(3, 2, 2) if image else nn.Linear(3, 2)).double()
    x = torch.randn(8, 3, *[4, 4] * image).double()
    offset = 10 * torch.randn(1, 3, *[1, 1] * image).double().expand_as(x)
    target, moved = torch.randn_like(plain(x)), copy.deepcopy(plain)
    moved.bias.data -= (plain(offset) - plain(0 * x))[0].flatten()[:: 9 if image else 1].detach()
    before = plain(x)
    for layer, inputs in ((plain, x), (moved, x + offset)):
        adam = torch.optim.Adam(layer.parameters(), 0.05)
        with center_inputs(adam, [layer]):
            for _ in range(3):
                adam.zero_grad()
                (layer(inputs) - target).square().mean().backward()
                adam.step()
    torch.testing.assert_close(moved(x + offset), plain(x))
    assert (plain(x) - target).square().mean() < (before - target).square().mean()
