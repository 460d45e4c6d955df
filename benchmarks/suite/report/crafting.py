"""The held-out crafting games and their solvers."""

import math

import numpy as np
from gymnasium import spaces

from benchmarks.suite.game import DIRECTIONS
from benchmarks.suite.report.base import ReportGame, clip_value
from benchmarks.suite.report.planning import find_descent_direction
from benchmarks.suite.tiles import find_cells


class Kitchen(ReportGame):
    """Put two onions (o) in the pot (p), wait, fill a bowl (b) and serve it at the window (w).

    The agent holds one item, and can return it to its source. Actions: four directions, and using
    the station in the agent's cell. Rewards: +0.5 for each of the first three raw onions served,
    and +10 for the soup.
    """

    MAX_STEPS = 200
    MAP = (
        "##########",
        "#o..SS..p#",
        "#o..SS..p#",
        "#..####..#",
        "#w......b#",
        "#w......b#",
        "##########",
    )
    EMPTY, ONION, BOWL, SOUP = range(4)
    USE_ACTION = len(DIRECTIONS)
    RECIPE_ONIONS, COOKING_STEPS, MAX_RAW_ORDERS = 2, 10, 3
    action_space = spaces.Discrete(len(DIRECTIONS) + 1)

    def initialize_episode(self) -> None:
        self.x, self.y = self.sample_element(find_cells(self.MAP, "S"))
        self.held_item = self.EMPTY
        self.onion_count = self.cooking_time = self.raw_order_count = 0

    def apply_action(self, action: int) -> float:
        if self.onion_count == self.RECIPE_ONIONS:
            self.cooking_time = min(self.cooking_time + 1, self.COOKING_STEPS)
        if action == self.USE_ACTION:
            return self._use_station(self.MAP[self.y][self.x])
        dx, dy = DIRECTIONS[action]
        if self.MAP[self.y + dy][self.x + dx] != "#":
            self.x, self.y = self.x + dx, self.y + dy
        return 0.0

    def _use_station(self, station: str) -> float:
        match station, self.held_item:
            case "o", self.EMPTY:
                self.held_item = self.ONION
            case "b", self.EMPTY:
                self.held_item = self.BOWL
            case ("o", self.ONION) | ("b", self.BOWL):
                self.held_item = self.EMPTY
            case "p", self.ONION if self.onion_count < self.RECIPE_ONIONS:
                self.held_item = self.EMPTY
                self.onion_count += 1
            case "p", self.BOWL if self.cooking_time == self.COOKING_STEPS:
                self.held_item = self.SOUP
                self.onion_count = self.cooking_time = 0
            case "w", self.ONION if self.raw_order_count < self.MAX_RAW_ORDERS:
                self.held_item = self.EMPTY
                self.raw_order_count += 1
                return 0.5
            case "w", self.SOUP:
                self.is_success = True
                return 10.0
        return 0.0

    def get_observation(self) -> np.ndarray:
        items = [self.held_item == item for item in (self.ONION, self.BOWL, self.SOUP)]
        pot = self.onion_count / self.RECIPE_ONIONS, self.cooking_time / self.COOKING_STEPS
        orders = self.raw_order_count / self.MAX_RAW_ORDERS
        return np.array((self.x / 4.5 - 1, self.y / 3 - 1, *items, *pot, orders), np.float32)


def solve_kitchen(game: Kitchen) -> int:
    """Go to the station that the held item and the pot require, and use it."""
    if game.onion_count < game.RECIPE_ONIONS:
        station = "opbw"[game.held_item]
    else:
        station = "bopw"[game.held_item]
    if game.MAP[game.y][game.x] == station:
        return game.USE_ACTION
    return find_descent_direction(game.MAP, station, game.x, game.y)


class Smithy(ReportGame):
    """Heat a blade at the forge, hammer it on the anvil while hot, and quench it while hot.

    The blade cools on every step and every strike, so it must be heated more than once. Actions:
    continuous velocity, and a discrete action that uses the station in range. Rewards: +1 for
    the quenched blade, or +0.1 for selling it as scrap, which ends the episode.
    """

    MAX_STEPS = 200
    HALF_SIZE, STATION_RADIUS = 5.0, 1.4
    FORGE, ANVIL, TROUGH, SCRAP_BIN = (-3.0, 3.0), (1.5, 3.0), (3.5, -1.0), (-4.0, -4.0)
    MIN_TEMPERATURE, REQUIRED_STRIKES = 0.3, 5
    action_space = spaces.Tuple((spaces.Box(-1, 1, (2,)), spaces.Discrete(2)))

    def initialize_episode(self) -> None:
        self.x, self.y = self.np_random.uniform(-2, 0, 2).tolist()
        self.temperature, self.strike_count = 0.0, 0

    def is_in_range(self, station: tuple[float, float]) -> bool:
        return math.dist((self.x, self.y), station) < self.STATION_RADIUS

    def apply_action(self, action: tuple[np.ndarray, int]) -> float:
        (vx, vy), use = action[0].tolist(), action[1]
        self.x = clip_value(self.x + 0.7 * vx, -self.HALF_SIZE, self.HALF_SIZE)
        self.y = clip_value(self.y + 0.7 * vy, -self.HALF_SIZE, self.HALF_SIZE)
        self.temperature = max(self.temperature - 0.015, 0.0)
        if not use:
            return 0.0
        is_hot = self.temperature >= self.MIN_TEMPERATURE
        is_shaped = self.strike_count == self.REQUIRED_STRIKES
        if self.is_in_range(self.FORGE):
            self.temperature = min(self.temperature + 0.25, 1.0)
        elif self.is_in_range(self.ANVIL) and is_hot and not is_shaped:
            self.temperature -= 0.15
            self.strike_count += 1
        self.is_success = is_hot and is_shaped and self.is_in_range(self.TROUGH)
        self.is_failure = self.is_in_range(self.SCRAP_BIN)
        return self.is_success + 0.1 * self.is_failure

    def get_observation(self) -> np.ndarray:
        position = self.x / self.HALF_SIZE, self.y / self.HALF_SIZE
        blade = self.temperature, self.strike_count / self.REQUIRED_STRIKES
        return np.array((*position, *blade), np.float32)


def solve_smithy(game: Smithy) -> tuple[np.ndarray, int]:
    """Go to the next station if the blade will still be hot there, and otherwise to the forge."""
    station = game.ANVIL if game.strike_count < game.REQUIRED_STRIKES else game.TROUGH
    cooling = 0.03 * math.dist((game.x, game.y), station)
    is_heating = game.is_in_range(game.FORGE) and game.temperature < 0.9
    if is_heating or game.temperature - cooling < game.MIN_TEMPERATURE:
        station = game.FORGE
    velocity = [clip_value(offset, -1, 1) for offset in (station[0] - game.x, station[1] - game.y)]
    return np.array(velocity, np.float32), int(game.is_in_range(station))
