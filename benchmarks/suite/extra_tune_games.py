"""Tile games of the tuning half, in addition to those in `tune_games.py`."""

import math

import numpy as np
from gymnasium import spaces

from benchmarks.suite.game import DIRECTIONS, NEIGHBORHOOD_OFFSETS, Game
from benchmarks.suite.tiles import FLOOR, GOAL, ITEM, WALL, compute_distances, find_cells


class Platformer(Game):
    """Side view: run and jump over spikes, and up two floors."""

    MAX_STEPS = 150
    MAP = (
        "##############",
        "#............#",
        "#..........GG#",
        "#.....c....GG#",
        "#.......!..GG#",
        "#...##########",
        "#............#",
        "#...c.......c#",
        "###...!......#",
        "##########...#",
        "#............#",
        "#....c.......#",
        "#S.....!...###",
        "##############",
    )
    action_space = spaces.MultiDiscrete([3, 2])  # Left, neither or right; and jump.

    def initialize_episode(self) -> None:
        self.is_grounded = False

    def apply_action(self, action: np.ndarray) -> None:
        run, jump = action.tolist()
        self.vx = 0.4 * self.vx + 0.42 * (run - 1)
        self.vy = -0.99 if jump and self.is_grounded else min(self.vy + 0.18, 0.9)
        is_falling = self.vy > 0
        self.apply_velocity()
        self.is_grounded = is_falling and not self.vy
        if self.is_grounded:
            self.y = int(self.y) + 0.9

    def get_velocities(self) -> list[float]:
        return [self.vx, self.vy]


class Crate(Game):
    """Reach a crate behind a wall, and push it onto a switch. It cannot be pulled."""

    MAX_STEPS = 120
    MAP = (
        "############",
        "#S.#.......#",
        "#..#.......#",
        "#..#..I....#",
        "#..#.......#",
        "#..#.......#",
        "#..#.......#",
        "#..#.....ss#",
        "#........ss#",
        "#........ss#",
        "############",
    )
    action_space = spaces.Discrete(len(DIRECTIONS))

    def initialize_episode(self) -> None:
        self.x, self.y = int(self.x) + 0.5, int(self.y) + 0.5
        (self.crate,) = find_cells(self.MAP, "I")

    def apply_action(self, action: int) -> None:
        (dx, dy), (x, y) = DIRECTIONS[action], self.crate
        if (int(self.x) + dx, int(self.y) + dy) == (x, y) and not self.tiles[y + dy, x + dx]:
            self.tiles[y, x], self.tiles[y + dy, x + dx] = FLOOR, ITEM
            self.crate = x + dx, y + dy
            self.is_success = self.crate in find_cells(self.MAP, "s")
        self.move_in_direction(action, 1)

    def is_solid(self, tag: int) -> bool:
        return tag in (WALL, ITEM)

    def get_coordinates(self) -> list[float]:
        return [self.x, self.y, *self.crate]


class Maze(Game):
    """Reach the goal through corridors with dead ends, from a random initial heading."""

    MAX_STEPS = 120
    MAP = (
        "##############",
        "#S........#..#",
        "#.........#..#",
        "#..#####..#..#",
        "#..#.........#",
        "#..#.........#",
        "#..########..#",
        "####.........#",
        "#GG#.........#",
        "#GG#..########",
        "#..#.........#",
        "#............#",
        "#......#.....#",
        "##############",
    )
    action_space = spaces.Discrete(3)
    has_heading = True

    def initialize_episode(self) -> None:
        self.heading = math.tau * self.np_random.random()

    def apply_action(self, action: int) -> None:
        self.apply_first_person_action(action)


class Rally(Game):
    """Steer a car through four checkpoints on a circuit. Only the next one is visible."""

    MAX_STEPS = 120
    CHECKPOINTS = "1234"
    MAP = (
        "##############",
        "#.......1....#",
        "#.S.....1....#",
        "#.......1....#",
        "#.......1....#",
        "#4444####....#",
        "#....####....#",
        "#....####....#",
        "#....####2222#",
        "#....3.......#",
        "#....3.......#",
        "#....3.......#",
        "#....3.......#",
        "##############",
    )
    action_space = spaces.Box(-1, 1, (2,))  # Steering and throttle.
    has_heading = True

    def initialize_episode(self) -> None:
        self.speed, self.pending_checkpoints = 0.0, self.CHECKPOINTS
        self.fill_cells(self.pending_checkpoints[0], GOAL)

    def apply_action(self, action: np.ndarray) -> None:
        steering, throttle = action.tolist()
        self.speed = 0.8 * self.speed + 0.18 * throttle
        self.move_along_heading(0.7 * steering * self.speed, self.speed)

    def handle_contact(self, tag: int, x: int, y: int) -> None:
        self.is_success = len(self.pending_checkpoints) == 1
        if not self.is_success:
            self.fill_cells(self.pending_checkpoints[0], FLOOR)
            self.pending_checkpoints = self.pending_checkpoints[1:]
            self.fill_cells(self.pending_checkpoints[0], GOAL)

    def get_remaining_distance(self) -> float:
        max_checkpoint_distance = 7
        distances = compute_distances(self.MAP, self.pending_checkpoints[0])
        next_distance = distances[int(self.x), int(self.y)]
        return next_distance + max_checkpoint_distance * (len(self.pending_checkpoints) - 1)

    def get_velocities(self) -> list[float]:
        return [self.speed]


class Courier(Game):
    """Carry two parcels to the van, one at a time."""

    MAX_STEPS = 120
    CONTACT_OFFSETS = NEIGHBORHOOD_OFFSETS
    MAP = (
        "##############",
        "#11........22#",
        "#11........22#",
        *["#............#"] * 5,
        "#......S.....#",
        "#............#",
        "#......G.....#",
        "#............#",
        "#...........X#",
        "##############",
    )
    action_space = spaces.Discrete(len(DIRECTIONS))

    def initialize_episode(self) -> None:
        self.has_parcel = False
        for shelf in "12":
            self.fill_random_cell(shelf, ITEM)

    def apply_action(self, action: int) -> None:
        self.move_in_direction(action, 0.95)

    def handle_contact(self, tag: int, x: int, y: int) -> None:
        if tag == GOAL:
            self.is_success = self.has_parcel and ITEM not in self.tiles
            self.has_parcel = False
        elif tag == ITEM and not self.has_parcel:
            self.tiles[y, x], self.has_parcel = FLOOR, True
        else:
            super().handle_contact(tag, x, y)

    def get_flags(self) -> list[bool]:
        return [self.has_parcel]
