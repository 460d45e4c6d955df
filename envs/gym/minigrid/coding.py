"""From MiniGrid's integer images, [agents, headings, side, side, 3], to sensor values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from minigrid import envs
from minigrid.core.constants import OBJECT_TO_IDX, STATE_TO_IDX
from minigrid.envs.obstructedmaze import ObstructedMazeEnv
from numba import njit

from rcgvf_envs.batched import EnvError

Coding = Callable[[np.ndarray], np.ndarray]

KINDS = (
    *("empty", "wall", "open door", "closed door", "locked door"),
    *("key", "ball", "box", "goal", "lava", "floor"),
)
_COLOUR_COUNT = 6  # Not len(COLOR_TO_IDX): a task can extend that, and numba caches this value.
_UNSEEN, _EMPTY = OBJECT_TO_IDX["unseen"], OBJECT_TO_IDX["empty"]


def kinds_in(task: Any) -> tuple[str, ...]:
    """The kinds of cell that a task's generator and rules can produce."""
    rooms = ("empty", "wall", "open door", "closed door")
    if type(task) is envs.EmptyEnv:
        return ("empty", "wall", "goal")
    if type(task) is envs.MultiRoomEnv:
        return (*rooms, "goal")
    if type(task) is envs.KeyCorridorEnv and task.obj_type == "ball":
        return (*rooms, "locked door", "key", "ball")
    if isinstance(task, ObstructedMazeEnv) and type(task).__module__.startswith("minigrid."):
        return (*rooms, "locked door", "key", "ball", "box")
    return KINDS


def one_hot(task: Any) -> Coding:
    """A flat vector: for each cell its kind, then its colour if it holds anything. Unseen is 0."""
    kinds = kinds_in(task)
    kind_indices = np.full((256, 256), -1, np.int8)  # By object code and state code.
    for index, kind in enumerate(kinds):
        state, _, name = kind.rpartition(" ")
        kind_indices[OBJECT_TO_IDX[name], STATE_TO_IDX[state] if state else 0] = index

    def encode(images: np.ndarray) -> np.ndarray:
        cells = np.ascontiguousarray(images).reshape(-1, 3)
        vector = np.zeros((len(cells), len(kinds) + _COLOUR_COUNT), np.float32)
        if (invalid_index := _fill_one_hot(kind_indices, cells, vector)) >= 0:
            raise EnvError(_describe_unknown_cell(task, *cells[invalid_index]))
        return vector.reshape(len(images), math.prod(images.shape[1:-1]) * vector.shape[1])

    return encode


def raw(task: Any) -> Coding:
    """The integers, channels first; with h headings, channel h * c + heading holds code c."""

    def code(images: np.ndarray) -> np.ndarray:
        agents, headings, *sides, codes = images.shape
        channels = np.moveaxis(images, -1, 1).astype(np.float32, order="C")
        return channels.reshape(agents, codes * headings, *sides)

    return code


CODINGS = {"one_hot": one_hot, "raw": raw}


def _describe_unknown_cell(task: Any, code: int, colour: int, state: int) -> str:
    name = next((name for name, index in OBJECT_TO_IDX.items() if index == code), code)
    return (
        f"{type(task).__module__}.{type(task).__name__} shows the object '{name}' with colour code "
        f"{colour} and state code {state}, but the one-hot view encodes only MiniGrid's own "
        "objects, colours and states. Add --env-args view=raw, and set 'vis_encode_type: "
        "fully_connected' under network_settings in the config."
    )


@njit(cache=True)
def _fill_one_hot(kind_indices: np.ndarray, cells: np.ndarray, vector: np.ndarray) -> int:
    """Set the ones in `vector`. Return the index of a cell that has no encoding, or -1."""
    kind_count = vector.shape[1] - _COLOUR_COUNT
    for index in range(len(cells)):
        code, colour, state = cells[index, 0], cells[index, 1], cells[index, 2]
        if code == _UNSEEN:
            continue
        if kind_indices[code, state] < 0 or colour >= _COLOUR_COUNT:
            return index
        vector[index, kind_indices[code, state]] = 1
        if code != _EMPTY:
            vector[index, kind_count + colour] = 1
    return -1
