"""Print each environment's speed on one core as a Markdown table.

A step is one agent's decision, made at random and passed through the ML-Agents adapter.
"""

import time
from itertools import cycle

from rcgvf_envs.adapter import MLAgentsEnv
from rcgvf_envs.catalog import BUILTINS, make

NAMES = (
    *(f"builtin:{name}" for name in BUILTINS),
    "gym:CartPole-v1",
    "gym:Pendulum-v1",
    "gym:MiniGrid-KeyCorridorS3R3-v0",
)
AGENT_COUNTS = (4, 16, 256)
SECONDS = 2.0  # Of CPU time, for each cell.


def steps_per_second(name: str, num_agents: int) -> float:
    env = MLAgentsEnv(make(name, num_agents, seed=0))
    ((behavior, spec),) = env.behavior_specs.items()
    actions = cycle([spec.action_spec.random_action(num_agents) for _ in range(1000)])
    env.reset()
    env.step()  # Loads or compiles the kernels.
    steps, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < SECONDS:
        for _ in range(10):
            env.set_actions(behavior, next(actions))
            env.step()
            steps += num_agents
    env.close()
    return steps / elapsed


def main() -> None:
    print("| Environment |", " | ".join(f"{count} agents" for count in AGENT_COUNTS), "|")
    print("|---|" + "---:|" * len(AGENT_COUNTS))
    for name in NAMES:
        cells = [f"{round(steps_per_second(name, count), -2):,.0f}" for count in AGENT_COUNTS]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
