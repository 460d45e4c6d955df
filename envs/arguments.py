"""The words of `--env-args`, as keyword arguments."""

from collections.abc import Collection, Sequence
from typing import Any

import yaml

from rcgvf_envs.batched import EnvError


def parse_arguments(args: Sequence[str], allowed: Collection[str] | None = None) -> dict[str, Any]:
    """Read `key=value` words, each value as YAML. With `allowed`, any other key is refused."""
    arguments = {}
    for word in args:
        key, equals, text = word.partition("=")
        if not equals or not key.isidentifier():
            raise EnvError(f"--env-args takes words of the form key=value, not '{word}'.")
        if allowed is not None and key not in allowed:
            raise EnvError(
                f"--env-args has the unknown key '{key}'. "
                f"This environment takes {', '.join(allowed) or 'none'}."
            )
        if key in arguments:
            raise EnvError(f"--env-args gives '{key}' twice.")
        try:
            arguments[key] = yaml.safe_load(text)
        except (yaml.YAMLError, ValueError) as error:  # A date such as 2024-13-01 is a ValueError.
            raise EnvError(f"The value in --env-args '{word}' is not valid YAML.") from error
    return arguments
