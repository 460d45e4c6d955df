"""Names a behavior's sensors and their values in messages."""

from collections.abc import Sequence
from typing import NamedTuple

from mlagents_envs.base_env import ObservationSpec

# A longer vector is assumed to be rays or a grid, whose single values are not worth reporting.
MAX_SHORT_VECTOR_SIZE = 32
MAX_LISTED_NAMES = 5


class ObservationIndex(NamedTuple):
    sensor: int
    element: int


def describe_sensor(sensors: list[ObservationSpec], sensor: int) -> str:
    return f"sensor '{sensors[sensor].name or sensor}'"


def describe_value(sensors: list[ObservationSpec], value: ObservationIndex) -> str:
    return f"index {value.element} of {describe_sensor(sensors, value.sensor)}"


def is_short_vector(sensor: ObservationSpec) -> bool:
    return len(sensor.shape) == 1 and sensor.shape[0] <= MAX_SHORT_VECTOR_SIZE


def join_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + f" and {omitted_count} more" * (omitted_count > 0)
