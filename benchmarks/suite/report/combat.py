"""The held-out combat games and their solvers.

Duel represents 2D vectors as complex numbers.
"""

import cmath
import math

import numpy as np
from gymnasium import spaces

from benchmarks.suite.report.base import (
    RayGame,
    ReportGame,
    clip_value,
    quantize_direction,
    wrap_angle,
)
from benchmarks.suite.report.planning import find_waypoint
from benchmarks.suite.sensors import trace_ray
from benchmarks.suite.tiles import FLOOR, GOAL, ITEM, WALL, find_cells
from rcgvf_envs.gym.observations import EntityList


class Duel(ReportGame):
    """Hit a knight from behind four times. After each hit it faces the agent and counterattacks.

    The knight does not move or turn during an attack, which hits in front of it after a delay.
    Actions: x direction, y direction and attack. Rewards: +0.05 for each of three urns broken,
    -1 for the agent's death and +1 for the knight's.
    """

    MAX_STEPS = 200
    HALF_SIZE = 6.0
    AGENT_HEALTH, AGENT_RANGE, COOLDOWN_STEPS = 3, 1.8, 3
    KNIGHT_HEALTH, KNIGHT_RANGE, DETECTION_RANGE = 4, 2.2, 4.5
    WINDUP_STEPS, RECOVERY_STEPS = 6, 5
    FRONT_ANGLE, REAR_ANGLE = math.radians(60), math.radians(110)
    URNS = (-5 - 2j, -5 + 2j, -2.5 - 4.5j)
    ENTITY_SIZE = 6  # Offset (2), facing direction (2), is knight, is urn.
    action_space = spaces.MultiDiscrete([3, 3, 2])

    def initialize_episode(self) -> None:
        uniform = self.np_random.uniform
        self.agent = complex(uniform(-4, -3), uniform(-2, 2))
        self.knight = complex(uniform(2, 3), uniform(-2, 2))
        self.knight_heading = math.pi + uniform(-0.5, 0.5)
        self.agent_health, self.knight_health = self.AGENT_HEALTH, self.KNIGHT_HEALTH
        self.cooldown = self.attack_timer = 0
        self.urns = list(self.URNS)

    def create_observation_space(self) -> spaces.Space:
        state_space = spaces.Box(-np.inf, np.inf, self.get_observation()["state"].shape)
        entity_space = EntityList(1 + len(self.URNS), self.ENTITY_SIZE)
        return spaces.Dict(entities=entity_space, state=state_space)

    def get_agent_bearing(self) -> float:
        """Return the angle from the knight's heading to the agent."""
        return wrap_angle(cmath.phase(self.agent - self.knight) - self.knight_heading)

    def apply_action(self, action: np.ndarray) -> float:
        direction_x, direction_y, attack = action.tolist()
        position = self.agent + 0.45 * complex(direction_x - 1, direction_y - 1)
        if abs(position - self.knight) < 0.9:  # The agent slides around the knight's body.
            position = self.knight + cmath.rect(0.9, cmath.phase(position - self.knight))
        self.agent = complex(
            clip_value(position.real, -self.HALF_SIZE, self.HALF_SIZE),
            clip_value(position.imag, -self.HALF_SIZE, self.HALF_SIZE),
        )
        self.cooldown = max(self.cooldown - 1, 0)
        reward = self._apply_agent_attack() if attack and not self.cooldown else 0.0
        self.is_success = self.knight_health == 0
        if not self.is_success:
            self._update_knight()
        self.is_failure = self.agent_health == 0
        return reward + self.is_success - self.is_failure

    def _apply_agent_attack(self) -> float:
        self.cooldown = self.COOLDOWN_STEPS
        bearing = self.get_agent_bearing()
        if abs(self.agent - self.knight) < self.AGENT_RANGE and abs(bearing) > self.REAR_ANGLE:
            self.knight_health -= 1
            self.knight_heading += bearing
            self.attack_timer = self.WINDUP_STEPS + self.RECOVERY_STEPS
        urn_count = len(self.urns)
        self.urns = [urn for urn in self.urns if abs(urn - self.agent) > self.AGENT_RANGE]
        return 0.05 * (urn_count - len(self.urns))

    def _update_knight(self) -> None:
        offset, bearing = self.agent - self.knight, self.get_agent_bearing()
        is_in_range = abs(offset) < self.KNIGHT_RANGE and abs(bearing) < self.FRONT_ANGLE
        if self.attack_timer:
            self.attack_timer -= 1
            if self.attack_timer == self.RECOVERY_STEPS and is_in_range:
                self.agent_health -= 1
        elif is_in_range:
            self.attack_timer = self.WINDUP_STEPS + self.RECOVERY_STEPS
        elif abs(offset) < self.DETECTION_RANGE:
            self.knight_heading += clip_value(bearing, -0.15, 0.15)
            if abs(offset) > self.KNIGHT_RANGE:
                self.knight += 0.1 * offset / abs(offset)

    def get_observation(self) -> dict[str, np.ndarray]:
        entities = np.zeros((1 + len(self.URNS), self.ENTITY_SIZE), np.float32)
        offset, facing = (self.knight - self.agent) / 4, cmath.rect(1, self.knight_heading)
        entities[0] = offset.real, offset.imag, facing.real, facing.imag, 1, 0
        for index, urn in enumerate(self.urns, 1):
            offset = (urn - self.agent) / 4
            entities[index] = offset.real, offset.imag, 0, 0, 0, 1
        state = (
            self.agent.real / self.HALF_SIZE,
            self.agent.imag / self.HALF_SIZE,
            self.agent_health / self.AGENT_HEALTH,
            self.knight_health / self.KNIGHT_HEALTH,
            self.cooldown / self.COOLDOWN_STEPS,
            self.attack_timer / (self.WINDUP_STEPS + self.RECOVERY_STEPS),
        )
        return {"entities": entities, "state": np.array(state, np.float32)}


def solve_duel(game: Duel) -> np.ndarray:
    """Circle the knight toward its back, and attack there."""
    offset, bearing = game.agent - game.knight, game.get_agent_bearing()
    angle = cmath.phase(offset) + math.copysign(min(0.7, math.pi - abs(bearing)), bearing)
    movement = cmath.rect(1.1, angle) - offset
    threshold = 0.4 * abs(movement)
    directions = [quantize_direction(value, threshold) for value in (movement.real, movement.imag)]
    attack = abs(offset) < game.AGENT_RANGE and abs(bearing) > game.REAR_ANGLE
    return np.array([*directions, attack])


class Tank(RayGame):
    """Shoot through two barricades (I) and destroy the turrets 1 and 2 with two shells each.

    A turret damages the tank after it has had a line of sight for `LOCK_STEPS` consecutive steps.
    Actions: (reverse, none, forward), (left, none, right) and fire. Rewards: -1 for the tank's
    destruction and +1 for that of both turrets.
    """

    MAX_STEPS = 250
    MAP = (
        "#############",
        "#....#......#",
        "#.SS.I......#",
        "#.SS.I....1.#",
        "#....I......#",
        "#######.....#",
        "#.....I.....#",
        "#.2...I.....#",
        "#.....I.....#",
        "#############",
    )
    RAY_TAGS = WALL, GOAL, ITEM  # Turrets have the tag GOAL, and barricades ITEM.
    RAY_SPACING = math.radians(15)
    TURN_RATE, WEAPON_RANGE = 0.25, 4.5
    HEALTH, TURRET_HEALTH, RELOAD_STEPS, LOCK_STEPS = 3, 2, 4, 10
    action_space = spaces.MultiDiscrete([3, 3, 2])

    def initialize_episode(self) -> None:
        super().initialize_episode()
        self.turrets = {symbol: find_cells(self.MAP, symbol)[0] for symbol in "12"}
        self.turret_health = dict.fromkeys(self.turrets, self.TURRET_HEALTH)
        for column, row in self.turrets.values():
            self.tiles[row, column] = GOAL
        self.health, self.reload_timer, self.lock_timer = self.HEALTH, 0, 0

    def find_visible_turret(self) -> tuple[float, float] | None:
        """Return the center of a turret with a line of sight within `WEAPON_RANGE`, or None."""
        for column, row in self.turrets.values():
            dx, dy = column + 0.5 - self.x, row + 0.5 - self.y
            if math.hypot(dx, dy) < self.WEAPON_RANGE:
                hit = trace_ray(self.tiles, self.x, self.y, math.atan2(dy, dx))
                if hit[:2] == (column, row):
                    return column + 0.5, row + 0.5
        return None

    def apply_action(self, action: np.ndarray) -> float:
        throttle, turn, fire = action.tolist()
        self.heading = wrap_angle(self.heading + self.TURN_RATE * (turn - 1))
        speed = (-0.25, 0.0, 0.5)[throttle]
        self.move_agent(speed * math.cos(self.heading), speed * math.sin(self.heading))
        self.reload_timer = max(self.reload_timer - 1, 0)
        if fire and not self.reload_timer:
            self._fire_shell()
        self.lock_timer = self.lock_timer + 1 if self.find_visible_turret() else 0
        if self.lock_timer == self.LOCK_STEPS:
            self.health, self.lock_timer = self.health - 1, 0
        self.is_success, self.is_failure = not self.turrets, self.health == 0
        return float(self.is_success - self.is_failure)

    def _fire_shell(self) -> None:
        self.reload_timer = self.RELOAD_STEPS
        column, row, distance = trace_ray(self.tiles, self.x, self.y, self.heading)
        if distance >= self.WEAPON_RANGE or self.tiles.item(row, column) == WALL:
            return
        if (symbol := self.MAP[row][column]) in self.turrets:
            self.turret_health[symbol] -= 1
            if self.turret_health[symbol]:
                return
            del self.turrets[symbol]
        self.tiles[row, column] = FLOOR

    def get_state_values(self) -> tuple[float, ...]:
        timers = self.reload_timer / self.RELOAD_STEPS, self.lock_timer / self.LOCK_STEPS
        turrets = [health / self.TURRET_HEALTH for health in self.turret_health.values()]
        return self.health / self.HEALTH, *timers, *turrets


def solve_tank(game: Tank) -> np.ndarray:
    """Drive to a visible turret, or along the path to the next one, and fire when aligned."""
    target = game.find_visible_turret()
    bearing = game.get_bearing(
        *target or find_waypoint(game.MAP, min(game.turrets), game.x, game.y)
    )
    turn = quantize_direction(bearing, game.TURN_RATE / 2)
    return np.array([2 if abs(bearing) < 0.6 else 1, turn, abs(bearing) < 0.4])
