"""ML-Agents reports most mistakes in a config with a traceback that names no key, or not at all.

`RunOptions.from_dict` propagates any exception of cattr, which also ignores unknown keys under
`network_settings` and converts any string to True. `cli_utils.load_config` decodes with the
locale's encoding, and catches only one of PyYAML's exceptions.
"""

from collections.abc import Callable
from pathlib import Path

import attr
import torch
from mlagents.trainers import settings
from mlagents.trainers.cli_utils import DetectDefault
from mlagents.trainers.settings import RunOptions, TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.compat import wrap
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.plugin.hooks.launch import uses_plugin
from mlagents_rcgvf.settings.config_file import Config, check_mapping, read_config
from mlagents_rcgvf.settings.parsing import ConfigWalker, check_sections
from mlagents_rcgvf.trainers.registry import TRAINERS

logger = get_logger(__name__)

# `RunOptions.from_argparse` writes the command line's options into these before it parses them.
MERGED_SECTIONS = ("checkpoint_settings", "env_settings", "engine_settings", "torch_settings")


def install() -> None:
    wrap(settings, "load_config", "config_path", _load_config)
    wrap(RunOptions, "from_dict", "options_dict", _parse_options)


def _load_config(original: Callable, config_path: str) -> Config:
    config = read_config(Path(config_path))
    check_sections(config)
    return config | {key: check_mapping(config.get(key) or {}, key) for key in MERGED_SECTIONS}


def _parse_options(original: Callable, options_dict: dict) -> RunOptions:
    """A config that does not use the plugin is refused only if ML-Agents refuses it."""
    # `from_argparse` also adds flags that are not fields, such as --deterministic.
    flags = DetectDefault.non_default_args - attr.fields_dict(RunOptions).keys()
    config = {key: value for key, value in options_dict.items() if key not in flags}
    walker = ConfigWalker({name: entry.stock_equivalent for name, entry in TRAINERS.items()})
    validation_error = None
    try:
        config = walker.visit_config(config)
    except UserError as error:
        validation_error = error
    TrainerSettings.default_override = None  # ML-Agents keeps the previous config's defaults.
    try:
        options = original(config)
    except UserError as error:
        raise validation_error or error from None
    except Exception as error:  # cattr raises whatever the conversion of a value raises.
        raise validation_error or UserError(f"The config cannot be used: {error}") from None
    if uses_plugin(options):
        if validation_error:
            raise validation_error
        for warning in walker.warnings:
            logger.warning(warning)
    _check_device(options.torch_settings.device)
    return options


def _check_device(device: str | None) -> None:
    try:
        torch.device("cpu" if device is None else device)
    except RuntimeError:
        raise UserError(
            "torch_settings.device must be cpu, cuda, cuda:N or another of torch's devices, "
            f"not {device!r}."
        ) from None
