"""Any Gymnasium environment as the behavior `Gym`."""

import difflib
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

import gymnasium
from gymnasium.envs.registration import EnvSpec, get_env_id, load_env_creator

from rcgvf_envs.arguments import parse_arguments
from rcgvf_envs.batched import BatchedEnv, EnvError, cause_of
from rcgvf_envs.gym.plain import PlainEnv
from rcgvf_envs.parameters import Parameters

_MINIGRID = "rcgvf_envs.gym.minigrid"


def make(
    env_id: str,
    num_agents: int,
    seed: int,
    args: Sequence[str],
    parameters: Parameters,
    try_out: bool,
) -> BatchedEnv:
    """Build `ID` or `module:ID`, once for each agent; `args` are the words of `--env-args`."""
    arguments = parse_arguments(args)
    try:
        spec = _find_spec(env_id)
        build = import_module(_MINIGRID).make if _is_minigrid(spec) else PlainEnv
        env = build(spec, num_agents, seed, arguments)
        env.parameters = parameters
        if try_out:
            env.try_out()
    except EnvError:
        raise
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise EnvError(f"'gym:{env_id}' needs a package that is missing: {error}") from error
    except Exception as error:  # The constructor is the user's code, and can raise anything.
        arguments_text = f" with --env-args {' '.join(args)}" if args else ""
        raise EnvError(
            f"'gym:{env_id}' could not be built{arguments_text}: {cause_of(error)}"
        ) from error
    return env


def _find_spec(env_id: str) -> EnvSpec:
    """As in `gymnasium.make`, an id without a version selects the highest version."""
    module_name, _, name = env_id.rpartition(":")
    if module_name and os.getcwd() not in sys.path:  # A console script lacks it.
        sys.path.append(os.getcwd())
    module = import_module(module_name) if module_name else None
    if name.lower().startswith(("minigrid-", "babyai-")):
        if find_spec("minigrid") is None:
            raise EnvError(f"'gym:{env_id}' needs the minigrid package: pip install minigrid")
        import_module(_MINIGRID)
    if specs := [
        spec
        for spec in gymnasium.registry.values()
        if name in (spec.id, get_env_id(spec.namespace, spec.name, None))
    ]:
        return max(specs, key=lambda spec: spec.version or 0)
    matches = difflib.get_close_matches(name, gymnasium.registry, n=1)
    suggestion = f"Did you mean '{matches[0]}'? " if matches else ""
    if module is None:
        raise EnvError(
            f"Gymnasium has no environment '{name}'. {suggestion}"
            "If another package or your own file registers it, write gym:MODULE:ID."
        )
    raise EnvError(
        f"Importing {getattr(module, '__file__', None) or module_name} did not register '{name}'. "
        f"{suggestion}If one of its functions calls gymnasium.register, call that function at "
        "the top level of this module, or of a module of your own that you name instead."
    )


def _is_minigrid(spec: EnvSpec) -> bool:
    """Return whether `spec` is an unwrapped `MiniGridEnv`, without importing minigrid."""
    entry = spec.entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    bases = getattr(creator, "__mro__", ())
    return not spec.additional_wrappers and any(
        base.__module__ == "minigrid.minigrid_env" for base in bases
    )
