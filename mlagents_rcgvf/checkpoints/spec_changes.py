"""Matches a behavior's sensors and actions to those that a checkpoint was saved with."""

import re
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from mlagents_envs.base_env import BehaviorSpec, DimensionProperty

from mlagents_rcgvf.errors import UserError

# Unity puts the size into a vector sensor's name, and the frame count into a stacked sensor's.
VECTOR_SIZE = re.compile(r"(?<=VectorSensor)_size\d+")
FRAME_COUNT = re.compile(r"StackingSensor_size(\d+)_")


class SpecChanges(NamedTuple):
    sensor_indices: list[int]  # For each saved sensor, its index now.
    value_indices: list[np.ndarray | None]  # For each saved vector sensor, its values' indices now.
    descriptions: list[str]
    is_old_option: list[bool]  # For each option of all current branches.


def serialize_spec(spec: BehaviorSpec) -> dict[str, Any]:
    return {
        "sensors": [
            {
                "name": sensor.name or "",
                "shape": list(map(int, sensor.shape)),
                "is_entity_list": DimensionProperty.VARIABLE_SIZE in sensor.dimension_property,
            }
            for sensor in spec.observation_specs
        ],
        "continuous_size": int(spec.action_spec.continuous_size),
        "branches": list(map(int, spec.action_spec.discrete_branches)),
    }


def find_spec_changes(old: dict[str, Any], new: dict[str, Any]) -> SpecChanges | None:
    """Return what `new` adds to `old`, or None if the shapes are equal. Any other change raises."""
    if _get_shapes(old) == _get_shapes(new):
        return None
    old_names, new_names = (
        [VECTOR_SIZE.sub("", sensor["name"]) for sensor in spec["sensors"]] for spec in (old, new)
    )
    branch_sizes = zip_longest(old["branches"], new["branches"], fillvalue=0)
    is_old_option = [option < before for before, after in branch_sizes for option in range(after)]
    changes = SpecChanges([], [], _describe_new_actions(old, new), is_old_option)
    for name, sensor in zip(old_names, old["sensors"]):
        if name not in new_names:
            raise UserError(f"sensor '{sensor['name']}' was removed or renamed")
        if old_names.count(name) > 1 or new_names.count(name) > 1:
            raise UserError(f"several sensors are named '{name}'")
        changes.sensor_indices.append(index := new_names.index(name))
        current = new["sensors"][index]
        changes.value_indices.append(_match_values(sensor, current))
        if added := current["shape"][0] - sensor["shape"][0]:
            changes.descriptions.append(f"{added} more value(s) in sensor '{current['name']}'")
    had_entities = any(sensor["is_entity_list"] for sensor in old["sensors"])
    for name, sensor in zip(new_names, new["sensors"]):
        if name not in old_names:
            if had_entities and sensor["is_entity_list"]:
                raise UserError(f"sensor '{name}' would share the attention of another entity list")
            changes.descriptions.append(f"sensor '{sensor['name']}'")
    return changes


def _get_shapes(spec: dict[str, Any]) -> tuple[Any, ...]:
    shapes = [sensor["shape"] for sensor in spec["sensors"]]
    return shapes, spec["continuous_size"], spec["branches"]


def _match_values(old: dict[str, Any], new: dict[str, Any]) -> np.ndarray | None:
    name, old_shape, new_shape = new["name"], old["shape"], new["shape"]
    is_vector = len(old_shape) == len(new_shape) == 1
    if old_shape == new_shape:
        return np.arange(old_shape[0]) if is_vector else None
    # Another tag or ray changes the meaning of a ray sensor's existing values.
    if not is_vector or new_shape < old_shape or re.search(r"Ray|\bray", name):
        raise UserError(f"sensor '{name}' had the shape {old_shape} and now has {new_shape}")
    frame_count = int(match[1]) if (match := FRAME_COUNT.match(name)) else 1
    frames = np.arange(new_shape[0]).reshape(frame_count, -1)
    return frames[:, : old_shape[0] // frame_count].ravel()


def _describe_new_actions(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    added_continuous = new["continuous_size"] - old["continuous_size"]
    added_options = [after - before for before, after in zip(old["branches"], new["branches"])]
    added_branches = len(new["branches"]) - len(old["branches"])
    if min(added_continuous, added_branches, *added_options) < 0:
        raise UserError("an action, a branch or an option was removed")
    counts = {
        "more continuous action(s)": added_continuous,
        **{f"more option(s) in branch {i}": count for i, count in enumerate(added_options)},
        "more branch(es)": added_branches,
    }
    return [f"{count} {what}" for what, count in counts.items() if count]
