"""The held-out games by other authors, with unchanged dynamics and rewards, and their solvers.

- Cab is Gymnasium's Taxi-v4 (MIT license), from Dietterich, "Hierarchical Reinforcement Learning
  with the MAXQ Value Function Decomposition" (2000).
- Valley is Gymnasium's MountainCarContinuous-v0 (MIT license), from Moore, "Efficient Memory-based
  Learning for Robot Control" (1990).
- Vault is MiniGrid-UnlockPickup-v0 of the Farama Foundation's minigrid package, from
  Chevalier-Boisvert et al., "Minigrid & Miniworld" (2023). `__init__.py` registers it unwrapped.
"""

from functools import cache
from typing import Any

import gymnasium
import numpy as np

from benchmarks.suite.game import DIRECTIONS
from benchmarks.suite.outside import SuccessWrapper
from benchmarks.suite.report.base import Cell
from benchmarks.suite.report.planning import Planner

Pose = tuple[int, int, int]  # x, y and an index in DIRECTIONS, whose order is also minigrid's.


class Cab(SuccessWrapper):
    """Taxi-v4. Success is a delivery within 50 steps."""

    def __init__(self) -> None:
        super().__init__("Taxi-v4", 50)


@cache
def _create_cab_planner() -> Planner[int]:
    taxi: Any = gymnasium.make("Taxi-v4").unwrapped

    def is_delivered(state: int) -> bool:
        *_, passenger, destination = taxi.decode(state)
        return passenger == destination

    actions = range(taxi.action_space.n)
    return Planner(actions, lambda state, action: taxi.P[state][action][0][1], is_delivered)


def solve_cab(game: Any) -> int:
    return _create_cab_planner().get_action(int(game.s))


class Valley(SuccessWrapper):
    """MountainCarContinuous-v0. Success is reaching the flag within 300 steps."""

    def __init__(self) -> None:
        super().__init__("MountainCarContinuous-v0", 300)


def solve_valley(game: Any) -> np.ndarray:
    """Accelerate in the direction of the velocity."""
    return np.array([1 if game.state[1] > 0 else -1], np.float32)


def solve_vault(game: Any) -> int:
    """Pick up the key, open the door, drop the key, and pick up the box."""
    actions = game.actions
    objects = {
        (index % game.width, index // game.width): item
        for index, item in enumerate(game.grid.grid)
        if item is not None
    }
    cells = {item.type: cell for cell, item in objects.items()}
    door = objects[cells["door"]]
    if "box" not in cells:  # Toggling the box removes it, and success is then impossible.
        return int(actions.done)
    if door.is_locked and not game.carrying:
        target, interaction = cells["key"], actions.pickup
    elif not door.is_open and (door.is_locked or game.agent_pos[0] < cells["door"][0]):
        target, interaction = cells["door"], actions.toggle
    elif game.carrying:
        # A key in the door's row could block the passage.
        x, y = game.front_pos
        can_drop = (x, y) not in objects and y != cells["door"][1]
        return int(actions.drop if can_drop else actions.left)
    else:
        target, interaction = cells["box"], actions.pickup
    if tuple(game.front_pos) == target:
        return int(interaction)
    obstacles = {cell for cell, item in objects.items() if not item.can_overlap()}

    def get_next_pose(pose: Pose, action: int) -> Pose | None:
        x, y, direction = pose
        if action != actions.forward:
            return x, y, (direction + (1 if action == actions.right else -1)) % 4
        front = _get_front_cell(pose)
        return None if front in obstacles else (*front, direction)

    moves = actions.left, actions.right, actions.forward
    planner = Planner(moves, get_next_pose, lambda pose: _get_front_cell(pose) == target)
    return int(planner.get_action((int(game.agent_pos[0]), int(game.agent_pos[1]), game.agent_dir)))


def _get_front_cell(pose: Pose) -> Cell:
    x, y, direction = pose
    dx, dy = DIRECTIONS[direction]
    return x + dx, y + dy
