"""Finds observations that are the same for every agent at every step."""

from collections.abc import Sequence

import numpy as np
from mlagents_envs.base_env import BehaviorSpec

from mlagents_rcgvf.diagnosis.findings import MIN_STEPS
from mlagents_rcgvf.diagnosis.sensors import (
    ObservationIndex,
    describe_sensor,
    describe_value,
    is_short_vector,
)
from mlagents_rcgvf.rollouts.segments import Segment


class ConstantValueDetector:
    """Tracks a short vector per element, and any other sensor as a whole."""

    def __init__(self, spec: BehaviorSpec):
        self._sensors = spec.observation_specs
        self._first_observations: list[np.ndarray] = []
        self._is_constant = {
            i: np.ones(sensor.shape if is_short_vector(sensor) else (), bool)
            for i, sensor in enumerate(self._sensors)
        }
        self._step_count = 0

    def add(self, segments: Sequence[Segment]) -> None:
        self._first_observations = self._first_observations or [
            obs[0].copy() for obs in segments[0].obs
        ]
        self._step_count += sum(map(len, segments))
        for i, is_constant in list(self._is_constant.items()):
            is_equal = (
                np.concatenate([segment.obs[i] for segment in segments])
                == self._first_observations[i]
            )
            is_constant &= is_equal.all(0 if is_constant.ndim else None)
            if not is_constant.any():
                del self._is_constant[i]

    def list_sensors(self) -> list[str]:
        return [
            describe_sensor(self._sensors, i)
            for i, is_constant in self._get_constant_masks()
            if not is_constant.ndim
        ]

    def list_values(self) -> list[str]:
        return [
            describe_value(self._sensors, ObservationIndex(i, index))
            for i, is_constant in self._get_constant_masks()
            if is_constant.ndim
            for index in np.flatnonzero(is_constant).tolist()
        ]

    def _get_constant_masks(self) -> list[tuple[int, np.ndarray]]:
        return list(self._is_constant.items()) if self._step_count >= MIN_STEPS else []
