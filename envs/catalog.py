"""From an `--env` name to an environment."""

import difflib
from collections.abc import Sequence
from importlib import import_module

from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from rcgvf_envs.batched import DEFAULT_AGENTS, BatchedEnv, EnvError
from rcgvf_envs.parameters import Parameters

BUILTINS = ("pyramids", "hallway", "lock")
MAX_AGENTS = 4096


def is_python_environment(name: str | None) -> bool:
    return name is not None and name.startswith(("builtin:", "gym:"))


def check_agents(num_agents: int) -> None:
    if not 1 <= num_agents <= MAX_AGENTS:
        raise EnvError(f"--num-areas must be from 1 to {MAX_AGENTS}, not {num_agents}.")


def agents_for(num_areas: int) -> int:
    """ML-Agents' default of one area stands for "not given"."""
    return DEFAULT_AGENTS if num_areas == 1 else num_areas


def make(
    name: str,
    num_agents: int,
    seed: int,
    args: Sequence[str] = (),
    channel: EnvironmentParametersChannel | None = None,
    try_out: bool = True,
) -> BatchedEnv:
    """Build `builtin:NAME`, `gym:ID` or `gym:module:ID`; `args` are the words of `--env-args`.

    The environment takes its parameters from `channel`, now and later. `try_out` starts an episode
    of a user's environment at once, so turn it off if the first parameters are still to come.
    """
    check_agents(num_agents)
    parameters = Parameters(channel, seed)
    kind, _, rest = name.partition(":")
    if kind == "gym":
        return import_module("rcgvf_envs.gym").make(
            rest, num_agents, seed, args, parameters, try_out
        )
    if rest not in BUILTINS:
        nearest = difflib.get_close_matches(rest, BUILTINS, n=1, cutoff=0)[0]
        raise EnvError(
            f"There is no environment '{name}'. Did you mean 'builtin:{nearest}'? "
            f"The built-in ones are {', '.join(BUILTINS)}."
        )
    if given := parameters.draw():
        raise EnvError(
            f"{name} has no parameter '{next(iter(given))}', nor any other. "
            "Remove environment_parameters from the config."
        )
    return import_module(f"rcgvf_envs.{rest}").make(num_agents, seed, args)
