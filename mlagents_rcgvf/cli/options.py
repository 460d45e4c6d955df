"""Parses and validates a config as `mlagents-learn` does, without starting a run."""

from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.settings import EnvironmentSettings, RunOptions
from mlagents_envs.env_utils import validate_environment_path
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from mlagents_rcgvf.cli.configs import Config, copy_config
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.plugin.hooks.launch import EDITOR
from mlagents_rcgvf.settings.parsing import check_sections
from mlagents_rcgvf.transport.python_factory import try_environment
from rcgvf_envs import catalog
from rcgvf_envs.batched import BatchedEnv, EnvError


def parse_options(config: Config) -> RunOptions:
    register_trainer_plugins()
    check_sections(config)
    return RunOptions.from_dict(copy_config(config))


def is_editor(env: EnvironmentSettings) -> bool:
    return env.env_path in (None, EDITOR)


def make_environment(
    env: EnvironmentSettings, agent_count: int, seed: int, parameters: EnvironmentParametersChannel
) -> BatchedEnv:
    try:
        return catalog.make(env.env_path, agent_count, seed, env.env_args or (), parameters)
    except EnvError as error:
        raise UserError(str(error)) from None


def check_environment(options: RunOptions) -> None:
    env = options.env_settings
    if catalog.is_python_environment(env.env_path):
        try:
            behavior = try_environment(options)
        except EnvError as error:
            raise UserError(str(error)) from None
        if behavior not in options.behaviors and not options.default_settings:
            raise UserError(
                f"{env.env_path} has the behavior '{behavior}', which the config "
                "lacks. Add it under 'behaviors:', or use 'default_settings:'."
            )
    elif not is_editor(env) and validate_environment_path(env.env_path) is None:
        raise UserError(
            f"There is no Unity build at '{env.env_path}'. Give the path of its executable, "
            "or builtin:NAME, gym:ID or editor."
        )
