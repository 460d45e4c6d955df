"""Adds the plugin's reward signals to ML-Agents, whose `RewardSignalType` cannot be extended."""

from collections.abc import Mapping
from typing import Any, Dict  # noqa: UP035 - ML-Agents annotates with Dict, which is not dict.

import cattr
from mlagents.trainers.settings import RewardSignalSettings, RewardSignalType
from mlagents.trainers.torch_entities.components.reward_providers import reward_provider_factory

from mlagents_rcgvf.compat import require_compatible_version
from mlagents_rcgvf.settings.parsing import parse_signal
from mlagents_rcgvf.settings.signals import SignalType
from mlagents_rcgvf.signals.provider import RewardProvider

REWARD_SIGNALS_TYPE = Dict[RewardSignalType, RewardSignalSettings]  # noqa: UP006
PLUGIN_SIGNALS = {signal.value: signal for signal in SignalType}


def install() -> None:
    cattr.register_structure_hook_func(lambda t: t == REWARD_SIGNALS_TYPE, _structure_signals)
    reward_provider_factory.NAME_TO_CLASS.update(dict.fromkeys(SignalType, RewardProvider))


def _structure_signals(blocks: Any, target_type: type) -> dict[Any, RewardSignalSettings]:
    if not isinstance(blocks, Mapping):
        return RewardSignalSettings.structure(blocks, target_type)
    signals: dict[Any, RewardSignalSettings] = {}
    for name, block in blocks.items():
        if name in PLUGIN_SIGNALS:
            require_compatible_version()
            signals[PLUGIN_SIGNALS[name]] = parse_signal(PLUGIN_SIGNALS[name], block)
        else:
            signals |= RewardSignalSettings.structure({name: block}, target_type)
    return signals
