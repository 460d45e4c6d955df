import numpy as np
import pytest
from mlagents.trainers.settings import RewardSignalSettings
from mlagents.trainers.torch_entities.components.reward_providers import ExtrinsicRewardProvider
from signal_data import VECTOR, episode

from mlagents_rcgvf.settings.signals import RCGVFSettings
from mlagents_rcgvf.signals.mixer import RewardMixer
from mlagents_rcgvf.signals.provider import RewardProvider

ONE = np.ones(1, np.float32)


def create_mixer(extrinsic_strength=1.0, **settings):
    providers = {
        "extrinsic": ExtrinsicRewardProvider(
            VECTOR, RewardSignalSettings(strength=extrinsic_strength)
        ),
        "rc_gvf": RewardProvider(VECTOR, RCGVFSettings(ignore_noise=False, **settings)),
    }
    return RewardMixer(providers, max_steps=100)


def observe_episode(mixer, rewards, step=0):
    segment = episode(len(rewards), reward=np.float32(rewards), done_reached=True)
    return mixer.observe_segments([segment], step)["rc_gvf"].bonus


@pytest.mark.parametrize(
    "scale_bonus, expected",
    [
        (True, [3, 3 * 25 / 8, 0.5 * 0.75 * 2, 0.5 * 0.75 * 2 * 25 / 8]),
        (False, [3, 3, 0.375, 0.375]),
    ],
)
def test_rewards_follow_the_documented_formula(scale_bonus, expected):
    mixer = create_mixer(3, strength=0.5, scale_bonus=scale_bonus)
    for reward in (0, 8):
        observe_episode(mixer, [reward], step=25)
    actual = [
        float(compute(name, ONE))
        for name in ("extrinsic", "rc_gvf")
        for compute in (mixer.compute_reward, mixer.compute_learning_reward)
    ]
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({}, [1, 0.75, 0, 0]),
        ({"fade": False}, [1, 1, 1, 1]),
        ({"fade": False, "strength_decay_steps": 8}, [0.75, 0.5, 0.25, 0]),
    ],
)
def test_fade_is_linear_in_the_steps(settings, expected):
    mixer = create_mixer(**settings)
    for step, weight in zip([0, 25, 100, 110], expected):
        observe_episode(mixer, [0, 1], step)
        assert mixer.compute_fade("rc_gvf") == weight


def test_stats_are_means_over_steps():
    mixer = create_mixer(strength=0.5)
    bonuses = [observe_episode(mixer, rewards) for rewards in ([-4, 0, 0], [0] * 30)]
    stats, size = mixer.pop_stats(), np.abs(np.concatenate(bonuses)).mean()
    assert stats["RC-GVF/Bonus Scaled"] == pytest.approx(size)
    assert stats["RC-GVF/Reward Unit"] == 4
    assert stats["RC-GVF/Bonus Paid"] == pytest.approx(0.5 * 4 * size)
    assert stats["RC-GVF/Bonus Share"] == pytest.approx(2 * size / (2 * size + 4 / 33))
    assert mixer.pop_stats() == {}
