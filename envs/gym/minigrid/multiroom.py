"""The MultiRoom tasks of the exploration literature, and quicker resets for them.

minigrid draws chains of rooms until one is long enough: hundreds of chains for N12-S10. A compiled
dry run uses up the random numbers of those that fail. minigrid's generator then starts at the one
that fits, and so builds the very level that it would have built unaided.
"""

from typing import Any

import gymnasium
import numpy as np
from minigrid.envs import MultiRoomEnv
from numba import njit

_MIN_SIZE, _DOOR_TRIES = 4, 8  # As in MultiRoomEnv.
_MAX_CHAINS = 100_000  # Compiled code cannot be interrupted, so it must return.
_EAST, _SOUTH, _WEST, _NORTH = range(4)


def register_tasks() -> None:
    for rooms, size in ((7, 4), (7, 8), (10, 4), (12, 10)):
        gymnasium.register(
            f"MiniGrid-MultiRoom-N{rooms}-S{size}-v0",
            "minigrid.envs:MultiRoomEnv",
            kwargs={"minNumRooms": rooms, "maxNumRooms": rooms, "maxRoomSize": size},
        )


def skip_failed_layouts(task: Any) -> None:
    """Speed up the resets of `task`, if it is a MultiRoom with a fixed number of rooms."""
    if type(task) is not MultiRoomEnv or task.minNumRooms != task.maxNumRooms:
        return
    generate = task._gen_grid

    def skip_and_generate(width: int, height: int) -> None:
        random, limits = task.np_random, (task.maxNumRooms, task.maxRoomSize, width, height)
        start = random.bit_generator.state
        failures = _count_failures(random, _MAX_CHAINS, *limits)
        random.bit_generator.state = start
        _count_failures(random, failures, *limits)
        generate(width, height)

    task._gen_grid = skip_and_generate  # type: ignore[method-assign]


@njit(cache=True)
def _count_failures(
    random: np.random.Generator, chains: int, rooms: int, max_size: int, width: int, height: int
) -> int:
    """Draw up to `chains` chains; return how many came before the first with all its rooms."""
    boxes = np.empty((rooms, 4), np.int64)  # Left, top, width, height.
    for failures in range(chains):
        x, y, entry = random.integers(0, width - 2), random.integers(0, width - 2), _WEST
        placed = tries = 0
        while True:
            wall = entry
            if placed:
                wall, x, y = _draw_door(random, boxes[placed - 1], entry)
            _draw_room(random, boxes[placed], max_size, wall, x, y, placed == 0)
            tries += 1
            if _fits(boxes, placed, width, height):
                placed, tries, entry = placed + 1, 0, wall
                if placed == rooms:
                    return failures
            elif placed == 0 or tries == _DOOR_TRIES:
                break
    return chains


@njit(cache=True)
def _draw_door(random: np.random.Generator, box: np.ndarray, entry: int) -> tuple[int, int, int]:
    """A door in a wall of `box` other than `entry`: the wall it is of the next room, and where."""
    left, top, width, height = box
    wall = random.integers(0, 3)
    wall += wall >= entry
    if wall in (_EAST, _WEST):
        x, y = left + (width - 1) * (wall == _EAST), top + random.integers(1, height - 1)
    else:
        x, y = left + random.integers(1, width - 1), top + (height - 1) * (wall == _SOUTH)
    return (wall + 2) % 4, x, y


@njit(cache=True)
def _draw_room(
    random: np.random.Generator,
    box: np.ndarray,
    max_size: int,
    wall: int,
    x: int,
    y: int,
    first: bool,
) -> None:
    """Fill `box` with a room that has (x, y) in its `wall`, or as its corner if it is the first."""
    width = random.integers(_MIN_SIZE, max_size + 1)
    height = random.integers(_MIN_SIZE, max_size + 1)
    if first:
        left, top = x, y
    elif wall in (_EAST, _WEST):
        left, top = x - (width - 1) * (wall == _EAST), random.integers(y - height + 2, y)
    else:
        left, top = random.integers(x - width + 2, x), y - (height - 1) * (wall == _SOUTH)
    box[0], box[1], box[2], box[3] = left, top, width, height


@njit(cache=True)
def _fits(boxes: np.ndarray, index: int, width: int, height: int) -> bool:
    """Whether a room is inside the grid and clear of all earlier rooms but the one before it."""
    left, top, across, down = boxes[index]
    if left < 0 or top < 0 or left + across > width or top + down >= height:
        return False
    for other in range(index - 1):
        x, y, w, h = boxes[other]
        if x - across <= left < x + w and y - down <= top < y + h:
            return False
    return True
