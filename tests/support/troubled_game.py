"""`gym:troubled_game:Room-v0`: a room with a goal in it, and a choice of faults."""

import gymnasium
import numpy as np
from gymnasium import spaces

SIDE, STEP_LIMIT = 8, 60
MOVES = (1, 0), (-1, 0), (0, 1), (0, -1)


class Room(gymnasium.Env):
    """The agent starts in a corner, and observes x, y, whether it is at the goal, and a clock.

    fault=none     the goal, across the room, gives a reward of 1
    fault=wall     a wall hides the goal, the rays are constant, and the clock is never reset
    fault=pit      the wall again; each step costs 0.1, and a pit by the start costs only 1
    fault=exit     an exit near the start gives 0.5, and the goal is further off
    fault=closing  the goal is gone after an agent's first 500 steps
    """

    action_space = spaces.Discrete(len(MOVES))

    def __init__(self, fault="none"):
        self.fault, self.clock = fault, 0
        sizes = {"body": 4, "rays": 40} if fault == "wall" else {"body": 4}
        self.observation_space = spaces.Dict(
            {name: spaces.Box(-np.inf, np.inf, (size,)) for name, size in sizes.items()}
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.y = self.episode_steps = 0
        return self._observe(False), {}

    def step(self, action):
        right, up = MOVES[action]
        width = 4 if self.fault in ("wall", "pit") else SIDE
        self.x, self.y = min(max(self.x + right, 0), width - 1), min(max(self.y + up, 0), SIDE - 1)
        self.episode_steps, self.clock = self.episode_steps + 1, self.clock + 1
        closed = self.fault == "closing" and self.clock > 500
        won = min(self.x, self.y) >= (7 if self.fault == "exit" else 5) and not closed
        has_exited = self.fault in ("pit", "exit") and (self.x, self.y) == (0, 2)
        reward = (
            won + has_exited * (-1 if self.fault == "pit" else 0.5) - 0.1 * (self.fault == "pit")
        )
        return self._observe(won), reward, won or has_exited, self.episode_steps >= STEP_LIMIT, {}

    def _observe(self, won):
        time = self.clock if self.fault == "wall" else self.episode_steps
        observation = {"body": np.float32([self.x / SIDE, self.y / SIDE, won, time / STEP_LIMIT])}
        return observation | ({"rays": np.zeros(40, np.float32)} if self.fault == "wall" else {})


gymnasium.register("Room-v0", Room)
