"""The held-out platformers and their solvers."""

import itertools
import math

import numpy as np
from gymnasium import spaces

from benchmarks.suite.report.base import ReportGame, clip_value, quantize_direction, render_tiles
from benchmarks.suite.report.planning import Planner
from benchmarks.suite.tiles import GOAL, HAZARD, WALL, find_cells, parse_map


class Tower(ReportGame):
    """Climb one-way platforms, two of which oscillate. A fall loses height only. y points up.

    Actions: (left, none, right) and jump. Rewards: +0.05 for each of three coins near the ground,
    and +1 for landing on the top platform.
    """

    MAX_STEPS = 200
    WIDTH, LEVEL_HEIGHT, PLATFORM_RADIUS = 16.0, 2.4, 1.4
    JUMP_SPEED, GRAVITY = 0.95, 0.18
    # (mean x, amplitude) for levels 1 and above. Level 0 is the ground.
    PLATFORMS = (
        (9.0, 0.0),
        (12.5, 0.0),
        (9.0, 1.5),
        (5.5, 0.0),
        (2.0, 0.0),
        (5.5, 1.5),
        (9.0, 0.0),
    )
    COINS = ((0.7, 0.0), (2.0, 2.4), (6.5, 2.0))
    action_space = spaces.MultiDiscrete([3, 2])

    def initialize_episode(self) -> None:
        self.x, self.y = self.np_random.uniform(2.5, 5.5), 0.0
        self.vx = self.vy = 0.0
        self.level: int | None = 0  # None while airborne.
        self.phase = self.np_random.uniform(0, math.tau)
        self.has_coin = [False] * len(self.COINS)

    def get_platform_x(self, level: int) -> float:
        mean, amplitude = self.PLATFORMS[level - 1]
        return mean + amplitude * math.sin(self.phase)

    def apply_action(self, action: np.ndarray) -> float:
        direction, jump = action.tolist()
        if self.level:  # A platform carries the agent.
            self.x -= self.get_platform_x(self.level)
        self.phase += 0.12
        if self.level:
            self.x += self.get_platform_x(self.level)
        self.vx = 0.5 * self.vx + 0.25 * (direction - 1)
        self.vy = self.JUMP_SPEED if jump and self.level is not None else self.vy - self.GRAVITY
        self.x = clip_value(self.x + self.vx, 0, self.WIDTH)
        level = min(int(self.y / self.LEVEL_HEIGHT + 1e-6), len(self.PLATFORMS))
        self.y, self.level = self.y + self.vy, None
        if self.y <= level * self.LEVEL_HEIGHT and (
            level == 0 or abs(self.x - self.get_platform_x(level)) <= self.PLATFORM_RADIUS
        ):
            self.y, self.vy, self.level = level * self.LEVEL_HEIGHT, 0.0, level
        self.is_success = self.level == len(self.PLATFORMS)
        reward = float(self.is_success)
        for index, coin in enumerate(self.COINS):
            if not self.has_coin[index] and math.dist(coin, (self.x, self.y)) < 0.7:
                self.has_coin[index] = True
                reward += 0.05
        return reward

    def get_observation(self) -> np.ndarray:
        motion = self.x / 8 - 1, self.y / 8 - 1, 2 * self.vx, self.vy, self.level is not None
        phase = math.sin(self.phase), math.cos(self.phase)
        return np.array((*motion, *phase, *self.has_coin), np.float32)


def solve_tower(game: Tower) -> np.ndarray:
    """Jump once the next platform is in range, and steer to the highest reachable one."""
    if game.level is None:
        apex = game.y + max(game.vy, 0) ** 2 / (2 * game.GRAVITY)
        level = min(max(int(apex / game.LEVEL_HEIGHT + 0.05), 1), len(game.PLATFORMS))
        offset = game.get_platform_x(level) - game.x - game.vx
        return np.array([quantize_direction(offset, 0.3), 0])
    offset = game.get_platform_x(game.level + 1) - game.x
    if abs(offset) < 3.2:
        return np.array([quantize_direction(offset, 0.3), 1])
    if game.level:
        edge = game.get_platform_x(game.level) + math.copysign(0.6, offset)
        offset = edge - game.x - game.vx
    return np.array([quantize_direction(offset, 0.3), 0])


CavernState = tuple[int, int, int]  # x, y and the sign of gravity (+1 is down).


class Cavern(ReportGame):
    """Avoid spikes by reversing gravity, which is possible only while standing on a surface.

    The 28x28 image shows the direction of gravity as the agent's color. Actions: (left, none,
    right) and reverse. Rewards: -1 for touching a spike and +1 at the goal.
    """

    MAX_STEPS = 120
    MAP = (
        "##############",
        "#.....!!.....#",
        "#............#",
        "#GG..........#",
        "#GG..........#",
        "#GG!!....!...#",
        "###########..#",
        "###########..#",
        "#.......!!...#",
        "#............#",
        "#............#",
        "#............#",
        "#SSS.!!......#",
        "##############",
    )
    AGENT_DOWN, AGENT_UP = 6, 7  # Indices in COLORS, which is otherwise indexed by tag.
    COLORS = np.zeros((8, 3), np.uint8)
    COLORS[[WALL, GOAL, HAZARD]] = (90, 80, 110), (60, 230, 90), (230, 40, 40)
    COLORS[[AGENT_DOWN, AGENT_UP]] = (255, 240, 120), (110, 220, 255)
    TILES = parse_map(MAP)
    action_space = spaces.MultiDiscrete([3, 2])

    def initialize_episode(self) -> None:
        self.state: CavernState = (*self.sample_element(find_cells(self.MAP, "S")), 1)

    @classmethod
    def get_tag(cls, state: CavernState) -> int:
        return cls.TILES.item(state[1], state[0])

    @classmethod
    def compute_next_state(cls, state: CavernState, direction: int, reverse: int) -> CavernState:
        x, y, gravity = state
        if reverse and cls.TILES.item(y + gravity, x) == WALL:
            gravity = -gravity
        if cls.TILES.item(y, x + direction - 1) != WALL:
            x += direction - 1
        if cls.TILES.item(y, x) != HAZARD and cls.TILES.item(y + gravity, x) != WALL:
            y += gravity
        return x, y, gravity

    def apply_action(self, action: np.ndarray) -> float:
        self.state = self.compute_next_state(self.state, *action.tolist())
        tag = self.get_tag(self.state)
        self.is_success, self.is_failure = tag == GOAL, tag == HAZARD
        return float(self.is_success - self.is_failure)

    def get_observation(self) -> np.ndarray:
        x, y, gravity = self.state
        tiles = self.TILES.copy()
        tiles[y, x] = self.AGENT_DOWN if gravity > 0 else self.AGENT_UP
        return render_tiles(tiles, self.COLORS)


def _get_safe_cavern_state(state: CavernState, action: tuple[int, int]) -> CavernState | None:
    successor = Cavern.compute_next_state(state, *action)
    return None if Cavern.get_tag(successor) == HAZARD else successor


_CAVERN_PLANNER = Planner(
    list(itertools.product((1, 0, 2), (0, 1))),
    _get_safe_cavern_state,
    lambda state: Cavern.get_tag(state) == GOAL,
)


def solve_cavern(game: Cavern) -> np.ndarray:
    return np.array(_CAVERN_PLANNER.get_action(game.state))
