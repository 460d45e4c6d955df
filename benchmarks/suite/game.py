"""The base class of the tile games, with a configurable reward scheme and sensor."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np

from benchmarks.suite.rewards import SCHEMES
from benchmarks.suite.sensors import SENSORS, Stacked
from benchmarks.suite.tiles import (
    COIN,
    EXIT,
    FLOOR,
    GOAL,
    HAZARD,
    WALL,
    TileMap,
    compute_distances,
    find_cells,
    parse_map,
)

DIRECTIONS = ((1, 0), (0, 1), (-1, 0), (0, -1))
NEIGHBORHOOD_OFFSETS = tuple((dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1))


class Game(gymnasium.Env, ABC):
    """The agent is a point that starts in the cell S. Lengths are in tiles, and y points down."""

    MAP: ClassVar[TileMap]
    MAX_STEPS: ClassVar[int]  # Per episode.
    CONTACT_OFFSETS: ClassVar[Sequence[tuple[int, int]]] = ((0, 0),)  # From the agent's cell.
    has_heading = False  # Whether the agent can rotate.

    def __init__(self, reward: str = "sparse", sensor: str = "positions", stack: int = 1):
        self.scheme = SCHEMES[reward]
        self.initial_tiles = parse_map(self.MAP).copy()
        for tag, tag_reward in (EXIT, self.scheme.exit), (COIN, self.scheme.coin):
            if not tag_reward:
                self.initial_tiles[self.initial_tiles == tag] = FLOOR
        self._reset_state()
        self.sensor = SENSORS[sensor](self)
        if stack > 1:
            self.sensor = Stacked(self.sensor, stack)
        self.observation_space = self.sensor.space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._reset_state()
        return self.sensor.get_observation(self), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        reward, terminated, truncated = self.advance_state(action)
        info = {"is_success": self.is_success}
        return self.sensor.get_observation(self), reward, terminated, truncated, info

    def advance_state(self, action: Any) -> tuple[float, bool, bool]:
        """Step without computing an observation. Return (reward, terminated, truncated)."""
        scheme = self.scheme
        previous_distance = self.get_remaining_distance() if scheme.progress else 0
        self.step_count += 1
        self.reward = scheme.step
        self.apply_action(action)
        for dx, dy in self.CONTACT_OFFSETS:
            x, y = int(self.x) + dx, int(self.y) + dy
            if (tag := self.tiles.item(y, x)) > WALL:
                self.handle_contact(tag, x, y)
        if self.is_success:
            self.reward += scheme.success
        if scheme.progress and not self.is_failure:
            self.reward += scheme.progress * (previous_distance - self.get_remaining_distance())
        is_timeout = self.step_count >= self.MAX_STEPS
        terminated = (
            self.is_success or self.is_failure or (is_timeout and scheme.terminates_on_timeout)
        )
        return self.reward, terminated, is_timeout and not terminated

    def _reset_state(self) -> None:
        self.tiles: np.ndarray = self.initial_tiles.copy()
        ((x, y),) = find_cells(self.MAP, "S")
        self.x, self.y = x + self.np_random.random(), y + self.np_random.random()
        self.heading = self.vx = self.vy = 0.0
        self.step_count, self.is_success, self.is_failure = 0, False, False
        self.initialize_episode()

    def initialize_episode(self) -> None:
        """Initialize the state that the subclass adds."""

    @abstractmethod
    def apply_action(self, action: Any) -> None:
        """Update the state for one `action`."""

    def handle_contact(self, tag: int, x: int, y: int) -> None:
        """Apply the effect of the tile at (`x`, `y`), whose `tag` is neither FLOOR nor WALL."""
        if tag == GOAL:
            self.is_success = True
        elif tag == COIN:
            self.tiles[y, x] = FLOOR
            self.reward += self.scheme.coin
        elif tag in (EXIT, HAZARD) and not self.is_failure:
            self.is_failure = True
            self.reward += self.scheme.exit if tag == EXIT else self.scheme.hazard

    def is_solid(self, tag: int) -> bool:
        return tag == WALL

    def get_remaining_distance(self) -> float:
        """Return the path length to the goal in tiles, for dense rewards."""
        return compute_distances(self.MAP, "G")[int(self.x), int(self.y)]

    def get_coordinates(self) -> list[float]:
        """Return the x and y of each movable object."""
        return [self.x, self.y]

    def get_velocities(self) -> list[float]:
        """Return the velocity components that are part of the state."""
        return []

    def get_flags(self) -> list[bool]:
        """Return the boolean progress and inventory state."""
        return []

    def apply_velocity(self) -> None:
        """Add (vx, vy), each at most 1 tile, to the position. A collision zeroes that component."""
        if self.is_solid(self.tiles.item(int(self.y), int(self.x + self.vx))):
            self.vx = 0.0
        self.x += self.vx
        if self.is_solid(self.tiles.item(int(self.y + self.vy), int(self.x))):
            self.vy = 0.0
        self.y += self.vy

    def move_in_direction(self, direction: int, speed: float) -> None:
        dx, dy = DIRECTIONS[direction]
        self.vx, self.vy = speed * dx, speed * dy
        self.apply_velocity()

    def move_along_heading(self, turn: float, speed: float) -> None:
        self.heading += turn
        self.vx, self.vy = speed * math.cos(self.heading), speed * math.sin(self.heading)
        self.apply_velocity()

    def apply_first_person_action(self, action: int) -> None:
        """Move forward if `action` is 0, turn left if it is 1, and turn right if it is 2."""
        self.move_along_heading((0, -math.pi / 6, math.pi / 6)[action], 0.0 if action else 0.9)

    def fill_cells(self, symbol: str, tag: int) -> None:
        for x, y in find_cells(self.MAP, symbol):
            self.tiles[y, x] = tag

    def fill_random_cell(self, symbol: str, tag: int) -> None:
        """Set one random cell among those marked `symbol` to `tag`."""
        candidates = find_cells(self.MAP, symbol)
        x, y = candidates[self.np_random.integers(len(candidates))]
        self.tiles[y, x] = tag
