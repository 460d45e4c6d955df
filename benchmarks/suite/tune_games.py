"""Tile games of the tuning half. `extra_tune_games.py` has the others."""

from typing import Any

import numpy as np
from gymnasium import spaces

from benchmarks.suite.game import DIRECTIONS, NEIGHBORHOOD_OFFSETS, Game
from benchmarks.suite.tiles import COIN, DOOR, FLOOR, ITEM, WALL


class KeyAndDoor(Game):
    """Fetch the key from the next room, return to the door, and find the goal behind it."""

    MAX_STEPS = 120
    MAP = (
        "##############",
        "#XX...#......#",
        "#.....#...II.#",
        "#.........II.#",
        "#..S.........#",
        "#............#",
        "#.....#......#",
        "##DDD#########",
        "#......#.....#",
        "#............#",
        "#.........GG.#",
        "#.........GG.#",
        "#......#.....#",
        "##############",
    )

    def __init__(self, turns: bool = False, **options: Any):
        self.has_heading = turns
        self.action_space = spaces.Discrete(3 if turns else len(DIRECTIONS))
        super().__init__(**options)

    def initialize_episode(self) -> None:
        self.has_key = False

    def apply_action(self, action: int) -> None:
        if self.has_heading:
            self.apply_first_person_action(action)
        else:
            self.move_in_direction(action, 0.8)

    def is_solid(self, tag: int) -> bool:
        return tag == WALL or (tag == DOOR and not self.has_key)

    def handle_contact(self, tag: int, x: int, y: int) -> None:
        if tag in (ITEM, DOOR):
            self.has_key = True
            self.tiles[self.tiles == tag] = FLOOR
        super().handle_contact(tag, x, y)

    def get_flags(self) -> list[bool]:
        return [self.has_key]


class Causeway(Game):
    """Move with inertia through two turns, each with hazard tiles on its outer side."""

    MAX_STEPS = 100
    MAP = (
        "##############",
        "#...........!#",
        "#.S.........!#",
        "#...........!#",
        "########....!#",
        "#!..........!#",
        "#!...........#",
        "#!...........#",
        "#!....########",
        "#!.........GG#",
        "#..........GG#",
        "#..........GG#",
        "##############",
    )
    action_space = spaces.Box(-1, 1, (2,))

    def apply_action(self, action: np.ndarray) -> None:
        force_x, force_y = action.tolist()
        self.vx, self.vy = 0.6 * self.vx + 0.35 * force_x, 0.6 * self.vy + 0.35 * force_y
        self.apply_velocity()

    def get_velocities(self) -> list[float]:
        return [self.vx, self.vy]


class Orchard(Game):
    """Collect four coins, one at a random cell in each corner."""

    MAX_STEPS = 80
    CONTACT_OFFSETS = NEIGHBORHOOD_OFFSETS
    MAP = (
        "###############",
        "#111.......222#",
        "#111.......222#",
        "#111.......222#",
        *["#.............#"] * 3,
        "#......S......#",
        *["#.............#"] * 3,
        "#333.......444#",
        "#333.......444#",
        "#333.......444#",
        "###############",
    )
    action_space = spaces.Discrete(len(DIRECTIONS))

    def initialize_episode(self) -> None:
        for corner in "1234":
            self.fill_random_cell(corner, COIN)

    def apply_action(self, action: int) -> None:
        self.move_in_direction(action, 0.9)

    def handle_contact(self, tag: int, x: int, y: int) -> None:
        super().handle_contact(tag, x, y)
        self.is_success = COIN not in self.tiles
