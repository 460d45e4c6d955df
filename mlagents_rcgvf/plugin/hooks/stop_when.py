"""Lets ML-Agents parse `stop_when` in a behavior's settings."""

from collections.abc import Mapping
from typing import Any

import cattr
from mlagents.trainers.settings import TrainerSettings

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.settings.stopping import StoppableTrainerSettings, get_stop_settings


def install() -> None:
    cattr.register_structure_hook(TrainerSettings, _structure_trainer)


def _structure_trainer(block: Any, settings_class: type) -> TrainerSettings:
    is_inherited = isinstance(TrainerSettings.default_override, StoppableTrainerSettings)
    if is_inherited or (isinstance(block, Mapping) and "stop_when" in block):
        settings_class = StoppableTrainerSettings
    trainer = TrainerSettings.structure(block, settings_class)
    if get_stop_settings(trainer) and trainer.self_play:
        raise UserError(
            "stop_when cannot be used with self_play, since results against an opponent that also "
            "learns do not measure skill. Delete it, or set 'stop_when: null' for that behavior."
        )
    return trainer
