"""The base classes of the held-out games, and their geometry functions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import gymnasium
import numpy as np
from gymnasium import spaces

from benchmarks.suite.sensors import TAG_COUNT, cast_rays
from benchmarks.suite.tiles import FLOOR, TileMap, find_cells, parse_map

Cell = tuple[int, int]
T = TypeVar("T")


def clip_value(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def wrap_angle(angle: float) -> float:
    """Return the equivalent of `angle` in -pi..pi."""
    return math.remainder(angle, math.tau)


def quantize_direction(value: float, threshold: float) -> int:
    """Return the branch index 0, 1 or 2 for `value` below, within or above +-`threshold`."""
    return 1 + (value > threshold) - (value < -threshold)


def render_tiles(tiles: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Return an RGB image with 2x2 pixels per tile. `colors` is indexed by tag."""
    return colors.take(tiles.repeat(2, 0).repeat(2, 1), 0)


class ReportGame(gymnasium.Env, ABC):
    """Implements seeding, truncation and `is_success`. Subclasses implement the transition."""

    MAX_STEPS: ClassVar[int]

    def __init__(self) -> None:
        self.reset()
        self.observation_space = self.create_observation_space()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.step_count, self.is_success, self.is_failure = 0, False, False
        self.initialize_episode()
        return self.get_observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self.step_count += 1
        reward = self.apply_action(action)
        terminated = self.is_success or self.is_failure
        truncated = not terminated and self.step_count >= self.MAX_STEPS
        info = {"is_success": self.is_success}
        return self.get_observation(), reward, terminated, truncated, info

    def create_observation_space(self) -> spaces.Space:
        observation = self.get_observation()
        if observation.dtype == np.uint8:
            return spaces.Box(0, 255, observation.shape, np.uint8)
        return spaces.Box(-np.inf, np.inf, observation.shape)

    def sample_element(self, candidates: Sequence[T]) -> T:
        return candidates[self.np_random.integers(len(candidates))]

    @abstractmethod
    def initialize_episode(self) -> None:
        """Sample the initial state."""

    @abstractmethod
    def apply_action(self, action: Any) -> float:
        """Update the state, including `is_success` and `is_failure`, and return the reward."""

    @abstractmethod
    def get_observation(self) -> Any:
        """Return the observation in newly allocated arrays."""


class RayGame(ReportGame):
    """A point with a heading and a ray sensor on a tile map. It starts in a cell marked S."""

    MAP: ClassVar[TileMap]
    RAY_TAGS: ClassVar[tuple[int, ...]]  # The tags that occur in the game, except FLOOR.
    RAY_SPACING: ClassVar[float]  # Radians.
    RAY_COUNT, RAY_LENGTH = 9, 8.0

    def initialize_episode(self) -> None:
        self.tiles = parse_map(self.MAP).copy()
        column, row = self.sample_element(find_cells(self.MAP, "S"))
        self.x, self.y = column + self.np_random.random(), row + self.np_random.random()
        self.heading = self.np_random.uniform(-1, 1)

    def is_solid(self, tag: int) -> bool:
        return tag != FLOOR

    def move_agent(self, vx: float, vy: float) -> tuple[float, float]:
        """Move by (`vx`, `vy`), each under 1 tile. Return them, with 0 for a blocked axis."""
        if self.is_solid(self.tiles.item(int(self.y), int(self.x + vx))):
            vx = 0.0
        self.x += vx
        if self.is_solid(self.tiles.item(int(self.y + vy), int(self.x))):
            vy = 0.0
        self.y += vy
        return vx, vy

    def get_bearing(self, x: float, y: float) -> float:
        """Return the angle from the heading to the point (`x`, `y`)."""
        return wrap_angle(math.atan2(y - self.y, x - self.x) - self.heading)

    def get_observation(self) -> np.ndarray:
        """Return each ray's one-hot tag and distance, then the pose and `get_state_values()`."""
        rays = np.zeros((self.RAY_COUNT, TAG_COUNT + 1), np.float32)
        cast_rays(rays, self.tiles, self.x, self.y, self.heading, self.RAY_SPACING, self.RAY_LENGTH)
        height, width = self.tiles.shape
        pose = self.x / width, self.y / height, math.cos(self.heading), math.sin(self.heading)
        state = np.array((*pose, *self.get_state_values()), np.float32)
        return np.concatenate((rays.take((*self.RAY_TAGS, TAG_COUNT), 1).ravel(), state))

    @abstractmethod
    def get_state_values(self) -> Sequence[float]:
        """Return the observed values other than rays and pose."""
