import numpy as np
import pytest
from mlagents.trainers import settings
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from rcgvf_envs import catalog
from rcgvf_envs.batched import EnvError
from rcgvf_envs.parameters import Parameters


def channel_with(sampler):
    channel = EnvironmentParametersChannel()
    sampler.apply("x", channel)
    return channel


def draws(sampler, seed=0):
    parameters = Parameters(channel_with(sampler), seed)
    return np.array([parameters.draw()["x"] for _ in range(2000)])


def test_a_constant_arrives_as_typed_until_it_is_replaced():
    channel = channel_with(settings.ConstantSettings(value=0.1))
    parameters = Parameters(channel)
    assert parameters.draw() == parameters.draw() == {"x": 0.1}
    settings.ConstantSettings(value=7).apply("x", channel)
    assert parameters.draw() == {"x": 7}


def test_samplers_have_their_distributions():
    uniform = draws(settings.UniformSettings(min_value=2, max_value=4))
    assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((2, 3, 4), abs=0.05)
    normal = draws(settings.GaussianSettings(mean=5, st_dev=2))
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.15)
    ranges = draws(settings.MultiRangeUniformSettings(intervals=[[0, 1], [5, 8]]))
    assert np.histogram(ranges, [0, 1, 5, 8])[0] / 2000 == pytest.approx([0.25, 0, 0.75], abs=0.03)
    points = draws(settings.MultiRangeUniformSettings(intervals=[[1, 1], [3, 3]]))
    assert set(points) == {1, 3}


def test_draws_follow_the_samplers_seed_and_the_workers():
    def first(sampler_seed, seed):
        return draws(settings.UniformSettings(seed=sampler_seed), seed)[0]

    assert first(1, 0) == first(1, 0)
    assert len({first(1, 0), first(2, 0), first(1, 1), first(-1, -1)}) == 4


@pytest.mark.parametrize("name", catalog.BUILTINS)
def test_a_built_in_environment_refuses_parameters(name):
    with pytest.raises(EnvError, match=f"builtin:{name} has no parameter 'x'"):
        catalog.make(f"builtin:{name}", 1, 0, (), channel_with(settings.ConstantSettings()))
