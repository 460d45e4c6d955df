"""`RunOptions.from_argparse` applies --deterministic only to the behaviors that a config lists.

It misses those that get `default_settings`, and those that get ML-Agents' defaults because there is
no config file.
"""

from argparse import Namespace
from collections.abc import Callable

from mlagents.trainers.cli_utils import StoreConfigFile
from mlagents.trainers.settings import RunOptions, TrainerSettings

from mlagents_rcgvf.compat import wrap
from mlagents_rcgvf.plugin.hooks.launch import uses_plugin


def install() -> None:
    wrap(RunOptions, "from_argparse", "args", _parse_arguments)


def _parse_arguments(original: Callable, args: Namespace) -> RunOptions:
    options = original(args)
    if args.deterministic and uses_plugin(options):
        if StoreConfigFile.trainer_config_path is None:
            options.default_settings = TrainerSettings()
        if options.default_settings is not None:
            options.default_settings.network_settings.deterministic = True
            TrainerSettings.default_override = options.default_settings
    return options
