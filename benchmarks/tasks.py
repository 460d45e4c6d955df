"""Small sparse tasks for studies and tests: `--env gym:benchmarks.tasks:NAME-v0`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
Outcome = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class Room(gym.Env):
    """A square of cells, from one corner to the goal in the other. Row and column are one-hot.

    With `lava`, walking into the outer wall kills, at no cost. `noise` adds that many random bits.
    """

    action_space = spaces.Discrete(len(MOVES))

    def __init__(self, side: int = 12, lava: bool = False, noise: int = 0, prize: float = 1.0):
        self.side, self.lava, self.noise, self.prize = side, lava, noise, prize
        self.observation_space = spaces.Box(0, 1, (2 * side + noise,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place = np.full(2, int(self.lava))
        return self.view(), {}

    def step(self, action: int) -> Outcome:
        wanted = self.place + MOVES[action]
        self.place = np.minimum(np.maximum(wanted, 0), self.side - 1)
        won = bool(self.place.min() >= self.side - 1 - self.lava)
        dead = self.lava and bool((wanted != self.place).any())
        return self.view(), self.prize * won, won or dead, False, {"is_success": won}

    def view(self) -> np.ndarray:
        obs = np.zeros(2 * self.side + self.noise, np.float32)
        obs[self.place[0]] = obs[self.side + self.place[1]] = 1
        if self.noise:
            obs[-self.noise :] = self.np_random.random(self.noise) < 0.5
        return obs


class Puck(gym.Env):
    """Continuous: push a sliding puck round the end of a long wall to the corner behind it."""

    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Box(-np.inf, np.inf, (4,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.state = np.array([0.1, 0.1, 0, 0], np.float32)
        return self.state.copy(), {}

    def step(self, action: np.ndarray) -> Outcome:
        place, speed = self.state[:2], self.state[2:]
        speed[:] = 0.7 * speed + 0.3 * action
        x, y = np.minimum(np.maximum(place + 0.05 * speed, 0), 1)
        if (y > 0.5) != (place[1] > 0.5) and x < 0.75:
            y, speed[1] = place[1], 0
        place[:] = x, y
        won = bool(x < 0.2 and y > 0.8)
        return self.state.copy(), float(won), won, False, {"is_success": won}


class Arm(gym.Env):
    """Continuous: a hanging arm of two joints must touch a small spot high on its left."""

    SPOT = np.array([-1.0, 1.3])
    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Box(-np.inf, np.inf, (4,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.state = np.zeros(4, np.float32)
        return self.state.copy(), {}

    def step(self, action: np.ndarray) -> Outcome:
        angles, speeds = self.state[:2], self.state[2:]
        speeds[:] = 0.8 * speeds + 0.2 * (action - 0.4 * np.sin(angles))
        angles[:] = np.minimum(np.maximum(angles + 0.15 * speeds, -3), 3)
        links = angles.cumsum()
        tip = np.array([np.sin(links).sum(), -np.cos(links).sum()])
        won = bool(np.linalg.norm(tip - self.SPOT) < 0.25)
        return self.state.copy(), float(won), won, False, {"is_success": won}


class Camera(gym.Env):
    """84 x 84 pixels from above: fetch the key from one corner, then reach the door in another."""

    SIDE, PIXELS = 12, 7
    KEY, DOOR = (0, 11), (11, 0)
    action_space = spaces.Discrete(len(MOVES))
    observation_space = spaces.Box(0, 255, (84, 84, 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place, self.has_key = self.np_random.integers(3, size=2), False
        return self.view(), {}

    def step(self, action: int) -> Outcome:
        self.place = np.minimum(np.maximum(self.place + MOVES[action], 0), self.SIDE - 1)
        self.has_key |= tuple(self.place) == self.KEY
        won = self.has_key and tuple(self.place) == self.DOOR
        return self.view(), float(won), won, False, {"is_success": won}

    def view(self) -> np.ndarray:
        image = np.full((84, 84, 3), 30, np.uint8)
        things: list[Any] = [(self.DOOR, (40, 90, 255)), (self.place, (255, 60, 60))]
        for cell, colour in things if self.has_key else [(self.KEY, (255, 220, 0)), *things]:
            top, left = (self.PIXELS * side for side in cell)
            image[top : top + self.PIXELS, left : left + self.PIXELS] = colour
        return image


class Recall(gym.Env):
    """Needs memory: a cue shows on the first step, and the last action must name it."""

    LENGTH = 6
    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return np.array([2 * self.cue - 1, 0], np.float32), {}

    def step(self, action: int) -> Outcome:
        self.steps += 1
        over = self.steps == self.LENGTH
        won = over and int(action) == self.cue
        obs = np.array([0, self.steps / self.LENGTH], np.float32)
        return obs, float(won), over, False, {"is_success": won}


gym.register("Room-v0", f"{__name__}:Room", max_episode_steps=60)
gym.register("Puck-v0", f"{__name__}:Puck", max_episode_steps=150)
gym.register("Arm-v0", f"{__name__}:Arm", max_episode_steps=120)
gym.register("Camera-v0", f"{__name__}:Camera", max_episode_steps=120)
gym.register("Recall-v0", f"{__name__}:Recall")
