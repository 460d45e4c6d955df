"""`gym:fading_env:Fading-v0` has episodes of one step, and observes a clock that is never reset.

It pays the parameter `prize` for each of an agent's first `until` steps, and then nothing.
"""

import gymnasium
import numpy as np


class FadingEnv(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, until=np.inf):
        self.until, self.clock = until, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize = (options or {}).get("prize", 1)
        return np.float32([1, self.clock / 100]), {}

    def step(self, action):
        self.clock += 1
        reward = self.prize * (self.clock <= self.until)
        return np.float32([1, self.clock / 100]), reward, True, False, {}


gymnasium.register("Fading-v0", FadingEnv)
