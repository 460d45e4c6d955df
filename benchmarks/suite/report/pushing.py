"""The held-out pushing games and their solvers.

Dribble represents 2D vectors as complex numbers.
"""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from benchmarks.suite.game import DIRECTIONS
from benchmarks.suite.report.base import Cell, ReportGame, clip_value, render_tiles
from benchmarks.suite.report.planning import Planner
from benchmarks.suite.tiles import FLOOR, GOAL, HAZARD, ITEM, WALL, find_cells, parse_map


class Dribble(ReportGame):
    """Push a ball past a moving goalkeeper into the east goal. The origin is the pitch center.

    Actions: acceleration in x and y. Rewards: +0.1 per unit of decrease in the distance from ball
    to goal, +0.02 per unit from agent to ball, and +2 for a goal. An own goal ends the episode.
    """

    MAX_STEPS = 150
    HALF_LENGTH, HALF_WIDTH, GOAL_RADIUS, CONTACT_DISTANCE = 8.0, 5.0, 1.8, 1.0
    action_space = spaces.Box(-1, 1, (2,))

    def initialize_episode(self) -> None:
        uniform = self.np_random.uniform
        self.agent = complex(uniform(-6, 0), uniform(-4, 4))
        self.ball = complex(uniform(-4, -2), uniform(-3, 3))
        if abs(self.ball - self.agent) < self.CONTACT_DISTANCE:
            self.agent -= 2 * self.CONTACT_DISTANCE
        self.agent_velocity = self.ball_velocity = 0j
        self.phase = uniform(0, math.tau)

    def get_goalkeeper_position(self) -> complex:
        return complex(self.HALF_LENGTH - 1.5, 2 * math.sin(self.phase))

    def apply_action(self, action: np.ndarray) -> float:
        previous_potential = self._compute_potential()
        self.phase += 0.15
        self.agent_velocity = 0.6 * self.agent_velocity + 0.18 * complex(*action.tolist())
        self.agent = self._clip_to_pitch(self.agent + self.agent_velocity)
        # The pitch slopes inward near its boundary, so the ball never rests in a corner.
        x, y = self.ball.real, self.ball.imag
        slope_x = math.copysign(0.03, x) if abs(x) > 6.5 and abs(y) > self.GOAL_RADIUS else 0
        slope_y = math.copysign(0.03, y) if abs(y) > 3.5 else 0
        self.ball_velocity = 0.88 * self.ball_velocity - complex(slope_x, slope_y)
        self.ball += self.ball_velocity
        self._resolve_collision(self.agent, self.agent_velocity)
        self._resolve_collision(self.get_goalkeeper_position(), 0j)
        self._resolve_boundary()
        return self._compute_potential() - previous_potential + 2 * self.is_success

    def _compute_potential(self) -> float:
        return -0.1 * abs(self.ball - self.HALF_LENGTH) - 0.02 * abs(self.ball - self.agent)

    def _clip_to_pitch(self, position: complex) -> complex:
        return complex(
            clip_value(position.real, -self.HALF_LENGTH, self.HALF_LENGTH),
            clip_value(position.imag, -self.HALF_WIDTH, self.HALF_WIDTH),
        )

    def _resolve_collision(self, position: complex, velocity: complex) -> None:
        offset = self.ball - position
        if 0 < abs(offset) < self.CONTACT_DISTANCE:
            normal = offset / abs(offset)
            closing_speed = ((velocity - self.ball_velocity) / normal).real
            self.ball = position + self.CONTACT_DISTANCE * normal
            self.ball_velocity += 1.4 * max(closing_speed, 0) * normal

    def _resolve_boundary(self) -> None:
        x, y = self.ball.real, self.ball.imag
        if abs(x) > self.HALF_LENGTH:
            if abs(y) < self.GOAL_RADIUS:
                self.is_success, self.is_failure = x > 0, x < 0
            self.ball_velocity = -self.ball_velocity.conjugate()
        if abs(y) > self.HALF_WIDTH:
            self.ball_velocity = self.ball_velocity.conjugate()
        self.ball = self._clip_to_pitch(self.ball)

    def get_observation(self) -> np.ndarray:
        positions = self.agent / 8, self.ball / 8, (self.ball - self.agent) / 4
        phase = complex(math.cos(self.phase), math.sin(self.phase))
        vectors = *positions, 2 * self.agent_velocity, 2 * self.ball_velocity, phase
        return np.array(vectors, np.complex64).view(np.float32)


def solve_dribble(game: Dribble) -> np.ndarray:
    """Circle to the side of the ball opposite to the goal, then push."""
    ball = game.ball + game.ball_velocity
    axis = game.HALF_LENGTH + 0.5 - ball
    axis /= abs(axis)
    offset = (game.agent - ball) / axis  # In a frame where the goal is along the real axis.
    if offset.real < -0.5 and abs(offset.imag) < -0.4 * offset.real:
        target = complex(-0.3, -0.5 * offset.imag)
    elif offset.real < -0.6:
        target = -1.4 + 0j
    else:
        target = complex(-1.3, math.copysign(1.5, offset.imag))
        if abs(offset.imag) < 1.1:
            target = complex(offset.real - 0.5, target.imag)
    force = 3 * ((target - offset) * axis - game.agent_velocity)
    force /= max(abs(force.real), abs(force.imag), 1)
    return np.array([force.real, force.imag], np.float32)


class FordState(NamedTuple):
    agent: Cell
    crates: frozenset[Cell]
    filled: frozenset[Cell]  # Water cells that contain a crate, and so are walkable.


class Ford(ReportGame):
    """Push two crates into the same row of a river, and cross it. Crates cannot be pulled.

    The observation is a 20x20 image. Water (!) blocks the agent. Actions: four directions.
    Rewards: -0.002 per step and +1 at the goal.
    """

    MAX_STEPS = 120
    MAP = (
        "##########",
        "#.....!!G#",
        "#.....!!.#",
        "#S.11.!!.#",
        "#S....!!.#",
        "#S.22.!!.#",
        "#S....!!.#",
        "#.....!!.#",
        "#.....!!.#",
        "##########",
    )
    FILLED, AGENT = 5, 7  # Indices in COLORS, which is otherwise indexed by tag.
    COLORS = np.zeros((8, 3), np.uint8)
    COLORS[[FLOOR, WALL, GOAL]] = (50, 110, 50), (70, 70, 70), (250, 60, 200)
    COLORS[[HAZARD, ITEM]] = (30, 80, 220), (235, 150, 40)
    COLORS[[FILLED, AGENT]] = (120, 85, 40), (255, 255, 255)
    TILES = parse_map(MAP)
    action_space = spaces.Discrete(len(DIRECTIONS))

    def initialize_episode(self) -> None:
        agent, *crates = (self.sample_element(find_cells(self.MAP, symbol)) for symbol in "S12")
        self.state = FordState(agent, frozenset(crates), frozenset())

    @classmethod
    def get_tag(cls, state: FordState, cell: Cell) -> int:
        if cell in state.crates:
            return ITEM
        return FLOOR if cell in state.filled else cls.TILES.item(cell[1], cell[0])

    @classmethod
    def compute_next_state(cls, state: FordState, action: int) -> FordState:
        (x, y), (dx, dy) = state.agent, DIRECTIONS[action]
        target, crate_target = (x + dx, y + dy), (x + 2 * dx, y + 2 * dy)
        tag = cls.get_tag(state, target)
        if tag in (FLOOR, GOAL):
            return FordState(target, state.crates, state.filled)
        if tag == ITEM:
            crate_tag, other_crates = cls.get_tag(state, crate_target), state.crates - {target}
            if crate_tag == FLOOR:
                return FordState(target, other_crates | {crate_target}, state.filled)
            if crate_tag == HAZARD:
                return FordState(target, other_crates, state.filled | {crate_target})
        return state

    def apply_action(self, action: int) -> float:
        self.state = self.compute_next_state(self.state, action)
        self.is_success = self.get_tag(self.state, self.state.agent) == GOAL
        return self.is_success - 0.002

    def get_observation(self) -> np.ndarray:
        agent, crates, filled = self.state
        tiles = self.TILES.copy()
        for cells, tag in (filled, self.FILLED), (crates, ITEM), ((agent,), self.AGENT):
            for x, y in cells:
                tiles[y, x] = tag
        return render_tiles(tiles, self.COLORS)


def _get_solvable_ford_state(state: FordState, action: int) -> FordState | None:
    """Exclude actions that push a crate against a wall or fill water in a second row."""
    successor = Ford.compute_next_state(state, action)
    if successor.crates is state.crates:
        return successor
    is_movable = all(x > 1 and 1 < y < 8 for x, y in successor.crates)
    return successor if is_movable and len({y for _, y in successor.filled}) < 2 else None


# Indexed by the number of filled cells. One search per stage is much smaller than a full search.
_FORD_PLANNERS = [
    Planner(range(len(DIRECTIONS)), _get_solvable_ford_state, is_goal)
    for is_goal in (
        lambda state: len(state.filled) == 1,
        lambda state: len(state.filled) == 2,
        lambda state: Ford.get_tag(state, state.agent) == GOAL,
    )
]


def solve_ford(game: Ford) -> int:
    return _FORD_PLANNERS[len(game.state.filled)].get_action(game.state)
