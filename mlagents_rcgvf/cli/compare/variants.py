"""Expands trainer files, `--signals`, `--grid` and `--set` into the configs of a comparison."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import yaml

from mlagents_rcgvf.cli.configs import (
    Config,
    copy_config,
    ensure_block,
    get_trainer_blocks,
    read_config,
)
from mlagents_rcgvf.errors import UserError

MAX_VARIANTS = 1000
MAX_NAME_BYTES = 255  # In most file systems.
NO_SIGNAL = "none"
# The stock signals' values are those of Unity's Pyramids.yaml and PyramidsRND.yaml.
SIGNAL_DEFAULTS: dict[str, Config] = {
    "curiosity": {
        "gamma": 0.99,
        "strength": 0.02,
        "network_settings": {"hidden_units": 256},
        "learning_rate": 0.0003,
    },
    "rnd": {
        "gamma": 0.99,
        "strength": 0.01,
        "network_settings": {"hidden_units": 64, "num_layers": 3},
        "learning_rate": 0.0001,
    },
    "rc_gvf": {},
    "rc_rnd": {},
}
SECTIONS = (
    "behaviors",
    "default_settings",
    "env_settings",
    "engine_settings",
    "environment_parameters",
    "checkpoint_settings",
    "torch_settings",
)
KEYS_OMITTED_FROM_NAMES = ("reward_signals", "hyperparameters", *SECTIONS)


class Axis(NamedTuple):
    path: list[str]
    values: list[Any]
    is_in_name: bool


def create_variants(
    files: Sequence[Path], signals: str | None, grid: Sequence[str], settings: Sequence[str]
) -> dict[str, Config]:
    """Return the config of every combination, by its name."""
    axes = [_parse_axis(text, False) for text in settings] + [
        _parse_axis(text, True) for text in grid
    ]
    choices: Sequence[str | None] = [None] if signals is None else signals.split(",")
    count = len(files) * len(choices) * math.prod(len(axis.values) for axis in axes)
    if count > MAX_VARIANTS:
        raise UserError(f"That makes {count:,} variants, and the limit is {MAX_VARIANTS:,}.")

    variants: dict[str, Config] = {}
    unused = {".".join(axis.path) for axis in axes}
    originals = {file: read_config(file) for file in files}
    for file, signal, *values in itertools.product(files, choices, *(a.values for a in axes)):
        config = copy_config(originals[file])
        if not get_trainer_blocks(config):
            raise UserError(f"{file} has neither 'behaviors:' nor 'default_settings:'.")
        name_parts = [file.stem] if len(files) > 1 else []
        if signal is not None:
            _select_signals(config, signal.strip())
            name_parts.append(signal.strip())
        for axis, value in zip(axes, values):
            if _assign_value(config, axis.path, value):
                unused.discard(".".join(axis.path))
                if axis.is_in_name:
                    name_parts.append(_format_label(axis.path, value))
        _drop_run_settings(config)
        name = " ".join(name_parts) or file.stem
        if variants.setdefault(name, config) != config:
            raise UserError(f"Two different variants are both called '{name}'. Rename a file.")
    if unused:
        raise UserError(
            f"{min(unused)} would change nothing: no variant has that signal. See --signals."
        )
    return variants


def encode_directory_name(variant: str) -> str:
    """Percent-encode the characters that some file system does not allow."""
    name = re.sub(r'[<>:"/\\|?*%\x00-\x1f]', lambda match: quote(match[0], safe=""), variant)
    if len(name.encode()) > MAX_NAME_BYTES:
        raise UserError(f"The name '{variant}' is too long for a directory. Use fewer --grid keys.")
    return name if name.strip(".") else name.replace(".", "%2E")


def _parse_axis(text: str, is_grid: bool) -> Axis:
    flag, syntax = ("--grid", "KEY=V1,V2") if is_grid else ("--set", "KEY=VALUE")
    key, _, value_text = text.partition("=")
    path = key.split(".")
    if not all(path) or not value_text.strip():
        raise UserError(f"{flag} takes {syntax}, not '{text}'.")
    try:
        values = yaml.safe_load(f"[{value_text}]") if is_grid else [yaml.safe_load(value_text)]
    except (yaml.YAMLError, ValueError):
        raise UserError(f"A value in {flag} '{text}' is not valid YAML.") from None
    return Axis(path, values, is_grid)


def _format_label(path: list[str], value: Any) -> str:
    key = ".".join([part for part in path[:-1] if part not in KEYS_OMITTED_FROM_NAMES] + path[-1:])
    text = yaml.safe_dump([value], default_flow_style=True, width=math.inf, allow_unicode=True)
    return f"{key}={value if isinstance(value, str) else text.strip()[1:-1]}"


def _assign_value(config: Config, path: list[str], value: Any) -> bool:
    """Set `path` to `value`, and return whether any block has it. It never adds a signal."""
    blocks = [config] if path[0] in SECTIONS else get_trainer_blocks(config)
    if path[0] == "reward_signals" and len(path) > 2 and path[1] != "extrinsic":
        blocks = [block for block in blocks if path[1] in (block.get(path[0]) or ())]
    for block in blocks:
        if path[0] == "reward_signals":
            _ensure_signals(block, config)
        ensure_block(block, *path[:-1])[path[-1]] = copy_config(value)
    return bool(blocks)


def _inherits_defaults(trainer: Config, config: Config) -> bool:
    defaults = config.get("default_settings")
    return bool(defaults) and trainer is not defaults


def _ensure_signals(trainer: Config, config: Config) -> Config:
    """Return `reward_signals`. Listing any signal removes the default `extrinsic`, so add that."""
    if not trainer.get("reward_signals") and not _inherits_defaults(trainer, config):
        trainer["reward_signals"] = {"extrinsic": {"gamma": 0.99, "strength": 1.0}}
    return ensure_block(trainer, "reward_signals")


def _select_signals(config: Config, choice: str) -> None:
    selected = [] if choice == NO_SIGNAL else choice.split("+")
    for name in selected:
        if name not in SIGNAL_DEFAULTS:
            choices = ", ".join([NO_SIGNAL, *SIGNAL_DEFAULTS])
            raise UserError(f"--signals takes {choices}, not '{name}'.")
    for trainer in get_trainer_blocks(config):
        signals = _ensure_signals(trainer, config)
        for name in SIGNAL_DEFAULTS.keys() - selected:
            signals.pop(name, None)
        for name in selected:
            if name in signals or _inherits_defaults(trainer, config):
                continue
            signals[name] = copy_config(SIGNAL_DEFAULTS[name])
            encoder = ensure_block(copy_config(trainer), "network_settings").get("vis_encode_type")
            if encoder and "network_settings" in signals[name]:  # Small images need the policy's.
                signals[name]["network_settings"]["vis_encode_type"] = encoder


def _drop_run_settings(config: Config) -> None:
    """Remove the output path, the seed and the resume flags, which the comparison sets."""
    ensure_block(config, "env_settings").pop("seed", None)
    checkpoint = ensure_block(config, "checkpoint_settings")
    del config["checkpoint_settings"]
    if source := checkpoint.get("initialize_from"):
        source = os.path.abspath(Path(checkpoint.get("results_dir", "results"), str(source)))
        config["checkpoint_settings"] = {"initialize_from": source}
