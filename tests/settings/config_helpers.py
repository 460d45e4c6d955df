"""Parses configs as `mlagents-learn` does."""

import yaml
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.settings import RunOptions

from mlagents_rcgvf.settings.signals import SignalType


def parse_config(config):
    """`config` is a dictionary or YAML text."""
    register_trainer_plugins()
    return RunOptions.from_dict(yaml.safe_load(config) if isinstance(config, str) else config)


def parse_signal_block(block, name="rc_gvf"):
    options = parse_config("behaviors: {B: {reward_signals: {" + f"{name}: {block}" + "}}}")
    return options.behaviors["B"].reward_signals[SignalType(name)]
