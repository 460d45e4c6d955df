"""MiniGrid tasks as a batch: their options, sensors, successes and pictures."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from minigrid.envs.wfc import WFCEnv

from rcgvf_envs.batched import EnvError
from rcgvf_envs.gym.bridge import GymEnv
from rcgvf_envs.gym.minigrid.coding import CODINGS
from rcgvf_envs.gym.minigrid.multiroom import skip_failed_layouts
from rcgvf_envs.gym.minigrid.views import CompiledViews, OwnViews
from rcgvf_envs.gym.observations import sensor_spec


def make(spec: EnvSpec, num_agents: int, seed: int, arguments: dict[str, Any]) -> GymEnv:
    view, panorama = arguments.pop("view", "one_hot"), arguments.pop("panorama", False)
    if view not in list(CODINGS):
        raise EnvError(f"--env-args view must be {' or '.join(CODINGS)}, not '{view}'.")
    if not isinstance(panorama, bool):
        raise EnvError(f"--env-args panorama must be true or false, not '{panorama}'.")
    envs = [gymnasium.make(spec, **arguments) for _ in range(num_agents)]
    tasks: list[Any] = [env.unwrapped for env in envs]
    if not type(tasks[0]).__module__.startswith("minigrid."):
        return MiniGridBatch(envs, _Observer(OwnViews(tasks, panorama), view), seed)
    if isinstance(tasks[0], WFCEnv) and not tasks[0].config.pattern_path.exists():
        raise EnvError(
            f"{spec.id} needs {tasks[0].config.pattern_path}, which minigrid's wheel leaves out. "
            "Copy that directory from minigrid's repository, and pip install 'minigrid[wfc]'."
        )
    for task in tasks:
        skip_failed_layouts(task)
    if limit := envs[0].spec and envs[0].spec.max_episode_steps:
        envs = [gymnasium.wrappers.TimeLimit(task, limit) for task in tasks]
    else:
        envs = tasks  # Gymnasium's other wrappers only check, and would ask for the slow view.
    return MiniGridBatch(envs, _Observer(CompiledViews(tasks, panorama), view), seed)


class MiniGridBatch(GymEnv):
    def render(self, agent: int) -> np.ndarray:
        task: Any = self.envs[agent].unwrapped
        return task.get_frame(task.highlight, task.tile_size, task.agent_pov)

    def positions(self) -> np.ndarray:
        tasks: list[Any] = [env.unwrapped for env in self.envs]
        cells = np.array([task.agent_pos for task in tasks])
        return (cells + 0.5) / (tasks[0].width, tasks[0].height)

    def _success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool:
        return terminated and reward > 0


class _Observer:
    """The sensors `view` and, if asked for, `panorama`."""

    def __init__(self, views: CompiledViews | OwnViews, coding: str):
        self._views = views
        self._code = CODINGS[coding](views.tasks[0])
        self.record = views.record
        nobody = self.read(np.arange(0))
        self.specs = [
            sensor_spec(name, batch.shape[1:]) for name, batch in zip(("view", "panorama"), nobody)
        ]

    def read(self, agents: np.ndarray) -> list[np.ndarray]:
        return [self._code(images) for images in self._views.read(agents)]
