"""The bonus that a run's signal computes for a recorded episode."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from mlagents.trainers.settings import TrainerSettings
from mlagents_envs.base_env import BehaviorSpec

from mlagents_rcgvf.checkpoints.saver import load_checkpoint
from mlagents_rcgvf.cli.play.recording import RecordedEpisode
from mlagents_rcgvf.settings.signals import SignalType
from mlagents_rcgvf.signals.provider import get_label, get_module_name
from mlagents_rcgvf.signals.signal import Signal
from mlagents_rcgvf.trainers.common.distribution import ACTION_SCALE


class BonusModel(NamedTuple):
    name: str
    signal: Signal
    action_scale: int

    def score_episode(self, episode: RecordedEpisode) -> np.ndarray:
        return self.signal.score_episode(episode.to_segment(self.action_scale))


def load_bonus_model(
    behavior_directory: Path, trainer: TrainerSettings, spec: BehaviorSpec
) -> BonusModel | None:
    """Load the behavior's first rc_gvf or rc_rnd signal from its last checkpoint."""
    checkpoint = behavior_directory / "checkpoint.pt"
    for kind, settings in trainer.reward_signals.items():
        if isinstance(kind, SignalType) and checkpoint.exists():
            signal = Signal(kind.value, spec, settings, 0)
            signal.model.load_state_dict(load_checkpoint(checkpoint)[get_module_name(kind)])
            # The exported model of SAC alone does not divide continuous actions.
            return BonusModel(
                get_label(kind), signal, 1 if trainer.trainer_type == "sac" else ACTION_SCALE
            )
    return None
