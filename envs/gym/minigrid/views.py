"""What MiniGrid agents see, as uint8 [agents, headings, side, side, (object, colour, state)].

`read` returns the agents' views (one heading) and, if asked for, their panoramas (four).
"""

import operator
from itertools import compress, count
from typing import Any

import numpy as np
from minigrid.core.constants import DIR_TO_VEC, OBJECT_TO_IDX, STATE_TO_IDX
from minigrid.core.world_object import Wall
from minigrid.minigrid_env import MiniGridEnv
from numba import njit

from rcgvf_envs.batched import EnvError

PANORAMA = (2, 3, 0, 1)  # West, north, east, south.

_AHEAD = tuple((int(x), int(y)) for x, y in DIR_TO_VEC)
_EMPTY = (OBJECT_TO_IDX["empty"], 0, 0)
_OUTSIDE = Wall().encode()
_WALL, _DOOR, _OPEN = OBJECT_TO_IDX["wall"], OBJECT_TO_IDX["door"], STATE_TO_IDX["open"]


class OwnViews:
    """Takes the views from the task itself. For subclasses, which may see and change anything."""

    def __init__(self, tasks: list[Any], panorama: bool):
        self.tasks = tasks
        space = tasks[0].observation_space
        if set(getattr(space, "spaces", ())) != {"image", "direction", "mission"}:
            raise EnvError(
                f"{type(tasks[0]).__name__} changes MiniGrid's observation space to {space}. "
                "Register a function that returns it, and it is treated as any other environment."
            )
        self._headings = PANORAMA if panorama else ()
        shape = (len(tasks), 1 + len(self._headings), *space["image"].shape)
        self._images = np.zeros(shape, np.uint8)

    def record(self, agent: int, obs: Any) -> None:
        task = self.tasks[agent]
        self._images[agent, 0] = obs["image"]
        facing = task.agent_dir
        for index, heading in enumerate(self._headings, 1):
            task.agent_dir = heading
            self._images[agent, index] = task.gen_obs()["image"]
        task.agent_dir = facing

    def read(self, agents: np.ndarray) -> list[np.ndarray]:
        view = self._images[agents, :1]
        return [view, self._images[agents, 1:]] if self._headings else [view]


class CompiledViews:
    """Computes the views of minigrid's own tasks from copies of their grids, held in one array.

    It replaces each task's `gen_obs`, where minigrid spends nearly all of a step.
    """

    def __init__(self, tasks: list[Any], panorama: bool):
        self.tasks = tasks
        self._panorama = panorama
        task = tasks[0]
        self._optics = task.width, task.height, task.agent_view_size, bool(task.see_through_walls)
        self._cells = np.zeros((len(tasks), task.width * task.height + 1, 3), np.uint8)
        self._poses = np.zeros((len(tasks), 3), np.int64)
        for task, cells, pose in zip(tasks, self._cells, self._poses):
            task.gen_obs = _Mirror(task, cells, pose).update

    def record(self, agent: int, obs: Any) -> None:
        """The task has called its mirror already."""

    def read(self, agents: np.ndarray) -> list[np.ndarray]:
        return [
            _look(self._cells, self._poses, agents, around, *self._optics)
            for around in ((False, True) if self._panorama else (False,))
        ]


class _Mirror:
    """Keeps `cells` (the grid by rows, then what is carried) and `pose` equal to a task's state."""

    def __init__(self, task: MiniGridEnv, cells: np.ndarray, pose: np.ndarray):
        self._task: Any = task
        self._cells, self._pose = cells.reshape(-1).data, pose.data  # Quicker than arrays to write.
        self._objects: list[Any] = [None] * (len(cells) - 1)
        self._carried = None
        cells[:] = _EMPTY

    def update(self) -> None:
        task, pose = self._task, self._pose
        objects = task.grid.grid
        if objects != self._objects:
            for index in compress(count(), map(operator.is_not, objects, self._objects)):
                self._write(index, objects[index])
            self._objects = objects.copy()
        if task.carrying is not self._carried:
            self._carried = task.carrying
            self._write(len(objects), task.carrying)
        x, y = task.agent_pos
        pose[0], pose[1], pose[2] = x, y, task.agent_dir
        # The one object that changes in place is a door, when the agent faces it.
        dx, dy = _AHEAD[pose[2]]
        front = (pose[1] + dy) * task.width + pose[0] + dx
        if 0 <= front < len(objects) and self._cells[3 * front] == _DOOR:
            self._write(front, objects[front])

    def _write(self, index: int, thing: Any) -> None:
        cells, at = self._cells, 3 * index
        cells[at], cells[at + 1], cells[at + 2] = _EMPTY if thing is None else thing.encode()


@njit(cache=True)
def _look(
    cells: np.ndarray,
    poses: np.ndarray,
    agents: np.ndarray,
    around: bool,
    width: int,
    height: int,
    side: int,
    through_walls: bool,
) -> np.ndarray:
    """The agent stands in the middle of the image's last row, j = side - 1, and looks to j = 0."""
    images = np.empty((len(agents), len(PANORAMA) if around else 1, side, side, 3), np.uint8)
    lit = np.empty((side, side), np.bool_)
    for row, agent in enumerate(agents):
        for turn in range(images.shape[1]):
            image = images[row, turn]
            dx, dy = _AHEAD[PANORAMA[turn] if around else poses[agent, 2]]
            for i in range(side):
                for j in range(side):
                    ahead, right = side - 1 - j, i - side // 2
                    x = poses[agent, 0] + ahead * dx - right * dy
                    y = poses[agent, 1] + ahead * dy + right * dx
                    inside = 0 <= x < width and 0 <= y < height
                    for c in range(3):
                        image[i, j, c] = cells[agent, y * width + x, c] if inside else _OUTSIDE[c]
            if not through_walls:
                _hide_unseen(image, lit)
            for c in range(3):
                image[side // 2, side - 1, c] = cells[agent, -1, c]
    return images


@njit(cache=True)
def _hide_unseen(image: np.ndarray, lit: np.ndarray) -> None:
    """MiniGrid's sight: row by row, each lit, clear cell lights those beside it and beyond it."""
    side = len(image)
    lit[:] = False
    lit[side // 2, side - 1] = True
    for j in range(side - 1, -1, -1):
        for first, last, step in ((0, side - 1, 1), (side - 1, 0, -1)):
            for i in range(first, last, step):
                kind = image[i, j, 0]
                opaque = kind == _WALL or (kind == _DOOR and image[i, j, 2] != _OPEN)
                if lit[i, j] and not opaque:
                    lit[i + step, j] = True
                    if j > 0:
                        lit[i, j - 1] = lit[i + step, j - 1] = True
        for i in range(side):
            if not lit[i, j]:
                image[i, j, 0] = image[i, j, 1] = image[i, j, 2] = 0
