"""Sensors that compute observations from the state of any tile game."""

import math
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from gymnasium import spaces
from numba import njit

from benchmarks.suite.tiles import FLOOR, SYMBOLS, WALL
from rcgvf_envs.gym.observations import EntityList

if TYPE_CHECKING:
    from benchmarks.suite.game import Game

TAG_COUNT = len(SYMBOLS)
IMAGE_SIZE = 28  # ML-Agents' default encoder covers all pixels at 28, but not at 32.
NOISE_AMPLITUDE = 16  # Of the uniform noise added to each color value (0..255) in each frame.
TAG_COLORS = np.array(  # Indexed by tag. Values stay within 0..255 with noise added.
    [
        (30, 30, 30),
        (130, 130, 130),
        (40, 220, 60),
        (40, 210, 220),
        (235, 90, 20),
        (235, 150, 220),
        (235, 220, 30),
        (50, 80, 235),
    ],
    np.uint8,
)


class Sensor(Protocol):
    space: Any

    def get_observation(self, game: "Game") -> Any:
        """Return the observation of `game` in a newly allocated array."""


class Positions:
    """Raw coordinates in tiles, then the heading, velocities and flags."""

    def __init__(self, game: "Game"):
        self.space = spaces.Box(-np.inf, np.inf, self.get_observation(game).shape)

    def get_observation(self, game: "Game") -> np.ndarray:
        direction = [math.cos(game.heading), math.sin(game.heading)] if game.has_heading else []
        return np.array(
            [*game.get_coordinates(), *direction, *game.get_velocities(), *game.get_flags()],
            np.float32,
        )


class Coordinates(Positions):
    """Coordinates and flags only. Velocity is observable only from stacked frames."""

    def get_observation(self, game: "Game") -> np.ndarray:
        return np.array([*game.get_coordinates(), *game.get_flags()], np.float32)


class OneHot(Positions):
    """The one-hot column and row of each movable object."""

    def get_observation(self, game: "Game") -> np.ndarray:
        coordinates, map_size = game.get_coordinates(), max(game.tiles.shape)
        obs = np.zeros(len(coordinates) * map_size, np.float32)
        for axis, value in enumerate(coordinates):
            obs[axis * map_size + int(value)] = 1
        return obs


class Rays(Positions):
    """Per ray, the one-hot hit tag (FLOOR for a miss) and distance. Then velocities and flags."""

    RAY_COUNT, RAY_LENGTH = 7, 10.0

    def get_observation(self, game: "Game") -> np.ndarray:
        agent_state = [*game.get_velocities(), *game.get_flags()]
        obs = np.zeros(self.RAY_COUNT * (TAG_COUNT + 1) + len(agent_state), np.float32)
        rays = obs[: len(obs) - len(agent_state)].reshape(self.RAY_COUNT, -1)
        spacing = math.radians(25 if game.has_heading else 360 / self.RAY_COUNT)
        cast_rays(rays, game.tiles, game.x, game.y, game.heading, spacing, self.RAY_LENGTH)
        obs[rays.size :] = agent_state
        return obs


class Entities:
    """The offset and tag of each entity on the map, and the `Positions` observation."""

    MAX_ENTITIES = 6

    def __init__(self, game: "Game"):
        self._agent_sensor = Positions(game)
        self.space = spaces.Dict(
            things=EntityList(self.MAX_ENTITIES, TAG_COUNT), own=self._agent_sensor.space
        )

    def get_observation(self, game: "Game") -> dict[str, np.ndarray]:
        entities = np.zeros((self.MAX_ENTITIES, TAG_COUNT), np.float32)
        _list_entities(entities, game.tiles, game.x, game.y)
        return {"things": entities, "own": self._agent_sensor.get_observation(game)}


class TopDown:
    """An image of the whole map, with noise. Each true flag is a white bar on the top edge."""

    def __init__(self, game: "Game"):
        self.space = spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)

    def get_observation(self, game: "Game") -> np.ndarray:
        image = np.empty((IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
        self.draw_scene(image, game)
        for index, flag in enumerate(game.get_flags()):
            if flag:
                image[:2, 8 * index : 8 * index + 8] = 255 - NOISE_AMPLITUDE
        _add_noise(image.reshape(-1), game.np_random.bit_generator.random_raw() >> 1)
        return image

    def draw_scene(self, image: np.ndarray, game: "Game") -> None:
        _draw_map(image, game.tiles, game.x, game.y)


class FirstPerson(TopDown):
    """An image with a 90 degree field of view and noise. Wall color encodes wall position."""

    def draw_scene(self, image: np.ndarray, game: "Game") -> None:
        _draw_view(image, game.tiles, game.x, game.y, game.heading)


class Stacked:
    """The last `frame_count` vectors, oldest first, zero-padded at episode start as in Unity."""

    def __init__(self, sensor: Sensor, frame_count: int):
        self._sensor = sensor
        self.space = spaces.Box(-np.inf, np.inf, (frame_count * sensor.space.shape[0],))
        self._zeros = self._latest = np.zeros(self.space.shape, np.float32)

    def get_observation(self, game: "Game") -> np.ndarray:
        frame = self._sensor.get_observation(game)
        previous = self._latest if game.step_count else self._zeros
        self._latest = np.concatenate((previous[len(frame) :], frame))
        return self._latest


SENSORS: dict[str, Any] = {
    "positions": Positions,
    "place": Coordinates,
    "one_hot": OneHot,
    "rays": Rays,
    "entities": Entities,
    "top_down": TopDown,
    "first_person": FirstPerson,
}


@njit(cache=True)
def trace_ray(tiles: np.ndarray, x: float, y: float, angle: float) -> tuple[int, int, float]:
    """Return the column, row and distance of the first non-floor tile along a ray."""
    dx, dy = math.cos(angle), math.sin(angle)
    column, row = int(x), int(y)
    per_column, per_row = 1 / max(abs(dx), 1e-9), 1 / max(abs(dy), 1e-9)
    to_column = (column + 1 - x if dx >= 0 else x - column) * per_column
    to_row = (row + 1 - y if dy >= 0 else y - row) * per_row
    while True:
        distance = min(to_column, to_row)
        if to_column < to_row:
            column, to_column = column + (1 if dx >= 0 else -1), to_column + per_column
        else:
            row, to_row = row + (1 if dy >= 0 else -1), to_row + per_row
        if tiles[row, column] != FLOOR:
            return column, row, distance


@njit(cache=True)
def cast_rays(
    rays: np.ndarray,
    tiles: np.ndarray,
    x: float,
    y: float,
    angle: float,
    spacing: float,
    length: float,
) -> None:
    for ray in range(len(rays)):
        column, row, distance = trace_ray(tiles, x, y, angle + spacing * (ray - len(rays) // 2))
        rays[ray, tiles[row, column] if distance < length else FLOOR] = 1
        rays[ray, -1] = min(distance / length, 1)


@njit(cache=True)
def _list_entities(entities: np.ndarray, tiles: np.ndarray, x: float, y: float) -> None:
    entity_count = 0
    for (row, column), tag in np.ndenumerate(tiles):
        if tag > WALL and entity_count < len(entities):
            # The offset uses the one-hot indices of FLOOR and WALL, which are never entities.
            entities[entity_count, 0] = (column + 0.5 - x) / len(tiles)
            entities[entity_count, 1] = (row + 0.5 - y) / len(tiles)
            entities[entity_count, tag] = 1
            entity_count += 1


@njit(cache=True)
def _draw_map(image: np.ndarray, tiles: np.ndarray, x: float, y: float) -> None:
    height, width = tiles.shape
    for v in range(IMAGE_SIZE):
        for u in range(IMAGE_SIZE):
            tag = tiles[v * height // IMAGE_SIZE, u * width // IMAGE_SIZE]
            for channel in range(3):
                image[v, u, channel] = TAG_COLORS[tag, channel]
    top, left = int(y * IMAGE_SIZE / height - 0.5), int(x * IMAGE_SIZE / width - 0.5)
    image[top : top + 2, left : left + 2] = 255 - NOISE_AMPLITUDE


@njit(cache=True)
def _draw_view(image: np.ndarray, tiles: np.ndarray, x: float, y: float, heading: float) -> None:
    image[: IMAGE_SIZE // 2], image[IMAGE_SIZE // 2 :] = 20, 50
    for u in range(IMAGE_SIZE):
        angle_offset = math.atan((2 * u + 1) / IMAGE_SIZE - 1)
        column, row, distance = trace_ray(tiles, x, y, heading + angle_offset)
        tag = tiles[row, column]
        half_height = math.ceil(IMAGE_SIZE / 2 / max(distance * math.cos(angle_offset) / 1.5, 1))
        tint = (70 + 120 * column // len(tiles[0]), 100, 70 + 120 * row // len(tiles))
        for channel in range(3):
            value = tint[channel] if tag == WALL else TAG_COLORS[tag, channel]
            image[IMAGE_SIZE // 2 - half_height : IMAGE_SIZE // 2 + half_height, u, channel] = value


@njit(cache=True)
def _add_noise(values: np.ndarray, state: int) -> None:
    for index in range(len(values)):
        state = state * 6364136223846793005 + 1442695040888963407  # Knuth's 64-bit generator.
        sample = (state >> 48 & 0xFFFF) * (2 * NOISE_AMPLITUDE + 1) >> 16
        values[index] += sample - NOISE_AMPLITUDE
