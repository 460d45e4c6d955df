"""The plugin's trainers, by `trainer_type`."""

from typing import NamedTuple

from mlagents_rcgvf.settings.trainers import FastPPOSettings, ReplaySettings
from mlagents_rcgvf.trainers.common.segment_trainer import SegmentTrainer
from mlagents_rcgvf.trainers.ppo.trainer import FastPPOTrainer
from mlagents_rcgvf.trainers.replay.trainer import ReplayTrainer


class TrainerType(NamedTuple):
    trainer_class: type[SegmentTrainer]
    settings_class: type  # Of its `hyperparameters`.
    stock_equivalent: str | None = None  # The ML-Agents trainer whose hyperparameters it extends.


TRAINERS = {
    FastPPOTrainer.get_trainer_name(): TrainerType(FastPPOTrainer, FastPPOSettings, "ppo"),
    ReplayTrainer.get_trainer_name(): TrainerType(ReplayTrainer, ReplaySettings),
}
