"""The held-out vehicle game and its solver."""

import math

import numpy as np
from gymnasium import spaces

from benchmarks.suite.report.base import RayGame, clip_value, wrap_angle
from benchmarks.suite.tiles import GOAL, HAZARD, WALL, find_cells


class Harbor(RayGame):
    """Steer a drifting boat between rocks and around a breakwater, and stop in the berth.

    Actions: rudder and throttle. Rewards: +0.03 per tile of decrease in the Euclidean distance to
    the berth, -0.001 per step, -1 for hitting a rock and +1 for stopping in the berth.
    """

    MAX_STEPS = 200
    MAP = (
        "##################",
        "#....111...#..GG.#",
        "#....111...#..GG.#",
        "#..........#.....#",
        "#.SS.......#.....#",
        "#.SS.......#.....#",
        "#.SS...222.#.....#",
        "#......222.#.....#",
        "#................#",
        "#................#",
        "#..333...........#",
        "#..333...........#",
        "#.......!!!!.....#",
        "##################",
    )
    RAY_TAGS = WALL, GOAL, HAZARD
    RAY_SPACING = math.radians(25)
    BERTH = 15.0, 2.0
    CURRENT, CURRENT_END_X = 0.015, 11  # Southward acceleration, west of the breakwater only.
    MAX_DOCKING_SPEED = 0.12
    action_space = spaces.Box(-1, 1, (2,))

    def initialize_episode(self) -> None:
        super().initialize_episode()
        self.vx = self.vy = 0.0
        for symbol in "123":
            for _ in range(2):
                column, row = self.sample_element(find_cells(self.MAP, symbol))
                self.tiles[row, column] = HAZARD

    def is_solid(self, tag: int) -> bool:
        return tag == WALL

    def apply_action(self, action: np.ndarray) -> float:
        rudder, throttle = action.tolist()
        previous_distance = math.dist((self.x, self.y), self.BERTH)
        self.heading = wrap_angle(self.heading + 0.3 * rudder)
        thrust = throttle * (0.09 if throttle > 0 else 0.05)
        current = self.CURRENT if self.x < self.CURRENT_END_X else 0.0
        self.vx, self.vy = self.move_agent(
            0.82 * self.vx + thrust * math.cos(self.heading),
            0.82 * self.vy + thrust * math.sin(self.heading) + current,
        )
        tag = self.tiles.item(int(self.y), int(self.x))
        self.is_failure = tag == HAZARD
        self.is_success = tag == GOAL and math.hypot(self.vx, self.vy) < self.MAX_DOCKING_SPEED
        progress = previous_distance - math.dist((self.x, self.y), self.BERTH)
        return 0.03 * progress - 0.001 + self.is_success - self.is_failure

    def get_state_values(self) -> tuple[float, ...]:
        return 2 * self.vx, 2 * self.vy


def solve_harbor(game: Harbor) -> np.ndarray:
    """Follow the lane that is free of rocks in every layout, and slow down near the berth."""
    if game.x > 12.5:
        target = game.BERTH
    elif game.y > 8.1:
        target = game.x + 2, 8.8
    else:
        target = (4.5, 8.8) if game.x < 6.5 or game.y < 5 else (10.5, 9.5)
    dx, dy = target[0] - game.x, target[1] - game.y
    scale = min(0.35 / math.hypot(dx, dy), 0.2)
    # The thrust direction that corrects the velocity error and compensates for drag.
    thrust_x, thrust_y = scale * dx - 0.6 * game.vx, scale * dy - 0.6 * game.vy
    error = game.get_bearing(game.x + thrust_x, game.y + thrust_y)
    throttle = 6 * math.hypot(thrust_x, thrust_y) * math.cos(error)
    return np.array([clip_value(error / 0.3, -1, 1), clip_value(throttle, -1, 1)], np.float32)
