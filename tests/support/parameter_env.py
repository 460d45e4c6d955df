"""`gym:parameter_env:Parameters-v0` needs the option `level`, and logs the options it is given."""

import json
import os

import gymnasium


class ParameterEnv(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, log=os.devnull):
        self.log = log

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = options["level"]
        with open(self.log, "a") as file:
            file.write(json.dumps({"process": os.getpid(), **options}) + "\n")
        return 0, {}

    def step(self, action):
        return 1, self.level, True, False, {}


gymnasium.register("Parameters-v0", ParameterEnv)
