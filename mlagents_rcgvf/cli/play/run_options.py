"""Reads the options of a stored run, and refuses to start code that a foreign run names."""

import shlex
from pathlib import Path

from mlagents.trainers.settings import EnvironmentSettings, RunOptions

from mlagents_rcgvf.cli.configs import choose_environment, read_config
from mlagents_rcgvf.cli.options import check_environment, parse_options
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.provenance import is_environment_trusted


def load_run_options(
    command: str, run: Path, env: str | None, env_args: list[str] | None, num_areas: int | None
) -> RunOptions:
    """Return the run's options with the command line's overrides. `command` is the subcommand."""
    path = run / "configuration.yaml"
    if not path.is_file() or not any(run.glob("*.onnx")):
        nested = [*sorted(run.glob(f"*/{path.name}")), *sorted(run.glob(f"*/*/{path.name}"))]
        hint = f"Did you mean {nested[0].parent}?" if nested else "Training writes both as it ends."
        raise UserError(f"{run} needs a configuration.yaml and an .onnx model. {hint}")
    config = read_config(path)
    if env is None:
        _require_trusted_environment(command, run, parse_options(config).env_settings)
    elif env_args is None:
        env_args = []  # The stored arguments belong to the stored environment.
    choose_environment(config, env, env_args, num_areas)
    options = parse_options(config)
    check_environment(options)
    return options


def resolve_seed(seed: int | None, settings: EnvironmentSettings) -> int:
    if seed is not None:
        return seed
    if settings.seed == -1 and settings.env_path == "builtin:lock":
        raise UserError(
            "The lock's combination follows the seed, and this run did not record its own. "
            "Train with --seed N, or give it here."
        )
    return max(settings.seed, 0)


def _require_trusted_environment(command: str, run: Path, settings: EnvironmentSettings) -> None:
    if is_environment_trusted(run, settings):
        return
    arguments = ["--env-args", *settings.env_args] if settings.env_args else []
    words = ["rcgvf", command, str(run), "--env", settings.env_path, *arguments]
    message = (
        f"{run} names the environment '{settings.env_path}', which would run as code on this "
        "machine, and nothing shows that you trained the run with it from this directory. If you "
        f"trust the environment and its arguments, run: {shlex.join(words)}"
    )
    # Control characters could hide a part of the command in a terminal.
    raise UserError("".join(c if c.isprintable() else ascii(c)[1:-1] for c in message))
