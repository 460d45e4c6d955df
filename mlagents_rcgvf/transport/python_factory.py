"""Builds Python environments. The factory is pickled, as spawned workers run no entry point."""

from dataclasses import dataclass

from mlagents.trainers.settings import RunOptions
from mlagents_envs.side_channel import SideChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_rcgvf.diagnosis.visit_map import MappedEnv
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.parameters import apply_samplers
from rcgvf_envs import catalog
from rcgvf_envs.batched import SEEDS_PER_RUN


@dataclass(frozen=True)
class PythonFactory:
    name: str
    num_areas: int
    seed: int
    args: tuple[str, ...]

    def __call__(self, worker_id: int, side_channels: list[SideChannel]) -> MappedEnv:
        stats = next(c for c in side_channels if isinstance(c, StatsSideChannel))
        parameters = next(c for c in side_channels if isinstance(c, EnvironmentParametersChannel))
        agents = catalog.agents_for(self.num_areas)
        seed = self.seed * SEEDS_PER_RUN + worker_id
        env = catalog.make(self.name, agents, seed, self.args, parameters, try_out=False)
        return MappedEnv(env, stats)


def first_lessons(options: RunOptions) -> EnvironmentParametersChannel:
    channel = EnvironmentParametersChannel()
    parameters = options.environment_parameters or {}
    apply_samplers({name: p.curriculum[0].value for name, p in parameters.items()}, channel)
    return channel


def try_environment(options: RunOptions) -> str:
    """Start the Python environment once, in its first lesson. Return its behavior's name."""
    settings, parameters = options.env_settings, options.environment_parameters or {}
    catalog.check_agents(settings.num_areas)
    env = catalog.make(settings.env_path, 1, 0, settings.env_args or (), first_lessons(options))
    env.close()
    for name, parameter in parameters.items():
        for lesson in parameter.curriculum[:-1]:
            if (behavior := lesson.completion_criteria.behavior) != env.behavior_name:
                raise UserError(
                    f"Lesson '{lesson.name}' of '{name}' waits for the behavior '{behavior}', so "
                    f"it would never end. {settings.env_path} has only '{env.behavior_name}'."
                )
    return env.behavior_name
