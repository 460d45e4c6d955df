"""Environment parameters, as they are sent to a game."""

from collections.abc import Mapping

from mlagents.trainers.settings import ParameterRandomizationSettings
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

Samplers = Mapping[str, ParameterRandomizationSettings]  # By parameter name.


def apply_samplers(samplers: Samplers, channel: EnvironmentParametersChannel) -> None:
    for name, sampler in samplers.items():
        sampler.apply(name, channel)
