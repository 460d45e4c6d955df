"""`replay_ac` beside off-policy peers, on control tasks with published settings.

    ./run pip install stable-baselines3 sb3-contrib box2d shimmy dm-control imageio
    MUJOCO_GL=disable ./run python -m benchmarks.peers [TASK ...] [--trainers NAME ...]

A run ends when the mean return of its recent training episodes reaches the task's target, or at the
task's budget. ML-Agents' trainers have 32 areas, and Stable-Baselines3 has one environment, as its
zoo does. Each run uses one core. Results are appended to results/peers/runs.csv.
"""

import argparse
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from benchmarks.suite.results import Row, format_cell, run_missing_jobs
from benchmarks.suite.tasks import Task
from benchmarks.suite.training import train_task
from benchmarks.suite.variants import STARTER_CONFIG, create_config
from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.metrics.early_stopping import StopRule
from mlagents_rcgvf.metrics.targets import Target

BENCHMARKS = Path(__file__).resolve().parent
COLUMNS = ("variant", "task", "seed", "solved", "final", "steps", "seconds")
EPISODE_COUNT = 10  # Of Stable-Baselines3's mean return.
CONFIGS = {
    "replay_ac": [STARTER_CONFIG],
    "replay_ac-dense": [STARTER_CONFIG, "signals=none", "hyperparameters.replay_ratio=32"],
    "sac": [str(BENCHMARKS / "control_sac.yaml")],
}
LANDER_SAC = {
    "learning_rate": lambda remaining: 7.3e-4 * remaining,
    "tau": 0.01,
    "learning_starts": 10_000,
    "policy_kwargs": {"net_arch": [400, 300]},
}
LANDER_DQN = {
    "learning_rate": 6.3e-4,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 0,
    "target_update_interval": 250,
    "train_freq": 4,
    "gradient_steps": -1,
    "exploration_fraction": 0.12,
    "exploration_final_eps": 0.1,
    "policy_kwargs": {"net_arch": [256, 256]},
}


class ControlTask(NamedTuple):
    id: str
    target: float
    budget: int
    # By algorithm: the zoo's step count, which paces its schedules, and its settings.
    zoo: dict[str, tuple[int, dict[str, Any]]]


TASKS = {
    "pendulum": ControlTask(
        "Pendulum-v1",
        -200,
        100_000,
        dict.fromkeys(("SAC", "TQC"), (20_000, {"learning_rate": 1e-3})),
    ),
    "lander": ControlTask("LunarLander-v3", 200, 200_000, {"DQN": (100_000, LANDER_DQN)}),
    "lander-continuous": ControlTask(
        "LunarLanderContinuous-v3",
        200,
        200_000,
        dict.fromkeys(("SAC", "TQC"), (500_000, LANDER_SAC)),
    ),
    # The zoo has no entry for this task, so the library's defaults apply.
    "swingup": ControlTask(
        "shimmy:dm_control/cartpole-swingup_sparse-v0", 500, 300_000, {"SAC": (100_000, {})}
    ),
}


def train_baseline(task: ControlTask, algorithm: str, seed: int) -> tuple[Any, ...]:
    torch.set_num_threads(1)
    step_count, settings = task.zoo[algorithm]
    library = import_module("sb3_contrib" if algorithm == "TQC" else "stable_baselines3")
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make(task.id))
    model = getattr(library, algorithm)("MlpPolicy", env, seed=seed, device="cpu", **settings)

    def compute_mean_return() -> float:
        returns = [episode["r"] for episode in list(model.ep_info_buffer)[-EPISODE_COUNT:]]
        return float(np.mean(returns)) if len(returns) == EPISODE_COUNT else -np.inf

    def should_continue(*_: Any) -> bool:
        return compute_mean_return() < task.target and model.num_timesteps < task.budget

    start_time = time.process_time()
    model.learn(step_count, callback=should_continue)
    final, steps = compute_mean_return(), model.num_timesteps
    return steps if final >= task.target else None, final, steps, time.process_time() - start_time


def run_job(key: tuple[str, str, int]) -> Row:
    trainer, name, seed = key
    task = TASKS[name]
    if trainer in CONFIGS:
        with tempfile.TemporaryDirectory() as directory:
            outcome: tuple[Any, ...] = train_task(
                Task(f"gym:{task.id}", (), task.budget),
                create_config(*CONFIGS[trainer]),
                seed,
                RunPaths(Path(directory, "run")),
                StopRule(Target(task.target), 0),
            )
    else:
        outcome = train_baseline(task, trainer, seed)
    return dict(zip(COLUMNS, map(format_cell, (*key, *outcome[:3], round(outcome[3])))))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--trainers", nargs="+", default=[*CONFIGS, "DQN", "SAC", "TQC"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, help="parallel runs; by default one for each core")
    parser.add_argument("--out", type=Path, default=BENCHMARKS / "results/peers/runs.csv")
    args = parser.parse_args()
    keys = [
        (trainer, name, seed)
        for seed in range(100, 100 + args.seeds)
        for name in args.tasks
        for trainer in args.trainers
        if trainer in CONFIGS or trainer in TASKS[name].zoo
    ]
    run_missing_jobs(run_job, keys, COLUMNS, args.out, args.jobs)


if __name__ == "__main__":
    main()
