"""Print the speed of plain minigrid and of the bridge on one core, as a Markdown table.

Both play at random for whole episodes, so resets count. The bridge has 16 agents and is stepped
through the ML-Agents adapter.
"""

import time

import gymnasium
import numpy as np
from mlagents_envs.base_env import ActionTuple

from rcgvf_envs.adapter import MLAgentsEnv
from rcgvf_envs.batched import DEFAULT_AGENTS
from rcgvf_envs.catalog import make

TASKS = ("KeyCorridorS3R3", "ObstructedMaze-2Dlh", "MultiRoom-N7-S8", "MultiRoom-N12-S10")


def bridge_speed(id: str) -> float:
    env = MLAgentsEnv(make(f"gym:{id}", DEFAULT_AGENTS, seed=0))
    actions = np.random.default_rng(0).integers(7, size=(5000, DEFAULT_AGENTS, 1))
    env.reset()
    start = time.process_time()
    for action in actions:
        env.set_actions("Gym?team=0", ActionTuple(discrete=action))
        env.step()
    return actions.size / (time.process_time() - start)


def plain_speed(id: str) -> float:
    env = gymnasium.make(id)
    actions = np.random.default_rng(0).integers(7, size=10_000).tolist()
    env.reset(seed=0)
    start = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.process_time() - start)


def main() -> None:
    print("| Task | Bridge | Plain minigrid |\n|---|---:|---:|")
    for task in TASKS:
        speeds = [speed(f"MiniGrid-{task}-v0") for speed in (bridge_speed, plain_speed)]
        print(f"| {task} |", " | ".join(f"{round(speed, -2):,.0f}" for speed in speeds), "|")


if __name__ == "__main__":
    main()
