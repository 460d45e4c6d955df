"""Any Gymnasium environment but MiniGrid's, observed and drawn as it presents itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rcgvf_envs.batched import EnvError, cause_of
from rcgvf_envs.gym.bridge import GymEnv
from rcgvf_envs.gym.observations import SpaceObserver
from rcgvf_envs.gym.pictures import as_picture

MODES = ("rgb_array", "ansi")  # The better first.


class PlainEnv(GymEnv):
    def __init__(self, spec: EnvSpec, num_agents: int, seed: int, arguments: dict):
        side = arguments.pop("resize_images", None)
        if side is not None and (type(side) is not int or side < 1):
            raise EnvError(f"resize_images must be a number of pixels, such as 42, not {side!r}.")
        self._make = partial(gymnasium.make, spec, **arguments)
        envs = [self._make() for _ in range(num_agents)]
        super().__init__(envs, SpaceObserver(envs[0].observation_space, num_agents, side), seed)

    def enable_rendering(self, agent: int) -> bool:
        """Builds the agent's environment anew, since its constructor may depend on the mode."""
        env = self.envs[agent]
        modes = [mode for mode in MODES if mode in env.metadata.get("render_modes", ())]
        if modes and env.render_mode not in MODES:
            with _drawing():
                try:
                    self.envs[agent] = self._make(render_mode=modes[0])
                    env.close()
                except TypeError:  # Its constructor takes no mode.
                    env.unwrapped.render_mode = modes[0]
        return self.envs[agent].render_mode in MODES

    def render(self, agent: int) -> np.ndarray | None:
        env = self.envs[agent]
        with _drawing():
            rendered = env.render() if env.render_mode in MODES else None
            return None if rendered is None else as_picture(rendered)


@contextmanager
def _drawing() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # It is the user's code, and can raise anything.
        raise EnvError(f"the environment failed to render. {cause_of(error)}") from error
