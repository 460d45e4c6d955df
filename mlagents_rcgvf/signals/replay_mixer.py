"""The rewards of replayed segments: one for the task, and one for exploration.

The task reward is the sum of `extrinsic` and `gail`, in units of the reward scale. The bonus is the
mean of all other signals, weighted by `strength`, each relative to its own mean over the batch.
The two are never added, so the bonus needs neither a size relative to the game nor a fade.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mlagents.trainers.buffer import AgentBuffer

from mlagents_rcgvf.rollouts.replay_buffer import ReplaySegment
from mlagents_rcgvf.signals.mixer import EXTRINSIC, RewardMixer
from mlagents_rcgvf.signals.signal import SignalRecord, scale_bonus

TASK_SIGNALS = (EXTRINSIC, "gail")
BONUS_SCALE = 0.1  # Brings the values of the bonus to about the size of the task's.
MIXING_CHARTS = ("/Bonus Paid", "/Bonus Share", "/Weight")


def has_bonus(reward_signals: Mapping[Any, Any]) -> bool:
    """`reward_signals` is that field of a trainer's settings."""
    return any(k.value not in TASK_SIGNALS and s.strength for k, s in reward_signals.items())


class ReplayRewardMixer(RewardMixer):
    measures_scale = True

    def __init__(self, providers: Mapping[str, Any], max_steps: int):
        super().__init__(providers, max_steps)
        active = {name: p for name, p in providers.items() if p.strength}
        self._task = {name: p for name, p in active.items() if name in TASK_SIGNALS}
        self._bonus = {name: p for name, p in active.items() if name not in TASK_SIGNALS}
        self.gammas = [next((p.gamma for p in x.values()), 0.99) for x in (self._task, self._bonus)]

    @property
    def is_task_informative(self) -> bool:
        """Whether the task reward has distinguished any two episodes."""
        return bool(self._task) and ("gail" in self._task or self.reward_scale.extrinsic_weight > 0)

    def record_segments(self, segments: Sequence[ReplaySegment], step: int) -> None:
        """Observe new segments, and store in them what scoring them again will need."""
        for name, output in self.observe_segments(segments, step).items():
            for segment, record in zip(segments, output.records):
                segment.records |= _pack_record(name, record)

    def complete_records(self, segment: ReplaySegment) -> None:
        """Fit a saved segment to the current signals. For a signal it lacks, it has no bonus."""
        records: dict[str, np.ndarray] = {}
        for name, provider in self.bonus_providers.items():
            zeros = np.zeros(len(segment), np.float32)
            records |= _pack_record(name, SignalRecord(provider.signal.initial_state[0], zeros))
        segment.records = {key: segment.records.get(key, zeros) for key, zeros in records.items()}

    def rehearse(self, segments: Sequence[ReplaySegment]) -> None:
        """Add old segments to each predictor's next update, so they do not become novel again."""
        for name, provider in self.bonus_providers.items():
            provider.signal.rehearse(segments, _unpack_records(name, segments))

    def compute_replay_rewards(
        self, segments: Sequence[ReplaySegment], get_buffer: Callable[[], AgentBuffer]
    ) -> np.ndarray:
        """Return the task reward and the bonus: [2, steps]. Stock signals read `get_buffer()`."""
        extrinsic = np.concatenate([segment.reward for segment in segments])
        task, bonus = rewards = np.zeros((2, len(extrinsic)), np.float32)
        for name, provider in self._task.items():
            is_extrinsic = name == EXTRINSIC
            raw = (
                self.reward_scale.clip_outliers(extrinsic)
                if is_extrinsic
                else provider.evaluate(get_buffer())
            )
            task += raw * np.float32(provider.strength / self.reward_scale.scale)
        total_strength = sum(provider.strength for provider in self._bonus.values())
        for name, provider in self._bonus.items():
            if name in self.bonus_providers:
                unscaled = provider.signal.compute_bonus(segments, _unpack_records(name, segments))
            else:
                unscaled = torch.from_numpy(provider.evaluate(get_buffer()))
            scaled = scale_bonus(unscaled, float(unscaled.mean())).numpy()
            bonus += scaled * (BONUS_SCALE * provider.strength / total_strength)
        return rewards

    def pop_stats(self) -> dict[str, float]:
        return {tag: x for tag, x in super().pop_stats().items() if not tag.endswith(MIXING_CHARTS)}


def _pack_record(name: str, record: SignalRecord) -> dict[str, np.ndarray]:
    return {f"{name}.{field}": array.copy() for field, array in record._asdict().items()}


def _unpack_records(name: str, segments: Sequence[ReplaySegment]) -> list[SignalRecord]:
    keys = [f"{name}.{field}" for field in SignalRecord._fields]
    return [SignalRecord(*(segment.records[key] for key in keys)) for segment in segments]
