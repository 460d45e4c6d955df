"""Gymnasium's environments with unchanged rewards, a step limit and a success condition."""

from typing import Any

import gymnasium
from gymnasium.envs.toy_text.frozen_lake import generate_random_map


class SuccessWrapper(gymnasium.Wrapper):
    """Truncates after `max_steps`, and adds `is_success` to the info of the last step."""

    metadata = {"render_modes": []}  # noqa: RUF012  Gymnasium reads this from the class.

    def __init__(self, env_id: str, max_steps: int, **options: Any):
        super().__init__(gymnasium.make(env_id, **options).unwrapped)
        self.max_steps = max_steps

    def reset(self, **options: Any) -> tuple[Any, dict]:
        self.step_count = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        obs, reward, terminated, _, info = self.env.step(action)
        self.step_count += 1
        truncated = self.step_count >= self.max_steps
        if terminated or truncated:
            info = {**info, "is_success": self.is_success(terminated, reward)}
        return obs, reward, terminated, truncated, info

    def is_success(self, terminated: bool, reward: Any) -> bool:
        return terminated


class TimedMountainCar(SuccessWrapper):
    def __init__(self) -> None:
        super().__init__("MountainCar-v0", 200)

    def is_success(self, terminated: bool, reward: Any) -> bool:
        return terminated and self.step_count <= 130


class TimedCartPole(SuccessWrapper):
    def __init__(self) -> None:
        super().__init__("CartPole-v1", 200)

    def is_success(self, terminated: bool, reward: Any) -> bool:
        return not terminated


class TimedAcrobot(SuccessWrapper):
    def __init__(self) -> None:
        super().__init__("Acrobot-v1", 150)


class WideLake(SuccessWrapper):
    def __init__(self) -> None:
        lake_map = generate_random_map(size=14, p=0.88, seed=0)
        super().__init__("FrozenLake-v1", 100, desc=lake_map, is_slippery=False)

    def is_success(self, terminated: bool, reward: Any) -> bool:
        return reward > 0
