"""Measures `--initialize-from` after a change of the game.

It trains the starter config on a task, and then twice on the task with two more observed
values and one more action: from the first run's checkpoint, and from scratch.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from benchmarks.suite.results import Key, Row, get_run_paths, run_missing_jobs
from benchmarks.suite.tasks import TASKS
from benchmarks.suite.training import COLUMNS, format_row, train_task
from benchmarks.suite.variants import STARTER_CONFIG, create_config
from rcgvf_envs.arguments import parse_arguments

RESULTS_PATH = Path(__file__).resolve().parents[1] / "results/growth/runs.csv"
GROWN_TASKS = ("key-rays", "crate", "mountain-car")
FIRST_SEED = 100


class GrownGame(gymnasium.Wrapper):
    """Also observes the previous action and the episode's age. Its new action is a random one."""

    metadata = {"render_modes": []}  # noqa: RUF012  Gymnasium reads this from the class.

    def __init__(self, task: str):
        env_id, args = TASKS[task].env.removeprefix("gym:"), TASKS[task].args
        game: Any = gymnasium.make(env_id, **parse_arguments(args))
        super().__init__(game)
        self._old_option_count = int(game.action_space.n)
        self.action_space = Discrete(self._old_option_count + 1)
        low, high = game.observation_space.low, game.observation_space.high
        self.observation_space = Box(_append_values(low, 0, 0), _append_values(high, 1, 1))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self._step_count = 0
        obs, info = self.env.reset(seed=seed, options=options)
        return _append_values(obs, 0, 0), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        self._step_count += 1
        added = action / self._old_option_count, np.tanh(self._step_count / 100)
        if action == self._old_option_count:
            action = int(self.np_random.integers(self._old_option_count))
        obs, reward, terminated, truncated, info = self.env.step(action)
        return _append_values(obs, *added), reward, terminated, truncated, info


gymnasium.register("GrownGame-v0", f"{__name__}:GrownGame")


def _append_values(array: np.ndarray, *values: float) -> np.ndarray:
    return np.append(array, values).astype(np.float32)


def run_job(root: Path, key: Key) -> Row:
    variant, name, seed = key
    task, overrides = TASKS[name], []
    if variant != "original":
        task = task._replace(env="gym:benchmarks.suite.growth:GrownGame-v0", args=(f"task={name}",))
    if variant == "initialized":
        (checkpoint,) = get_run_paths(root, "original", name, seed).root.glob("*/checkpoint.pt")
        overrides.append(f"init_path={checkpoint}")
    config = create_config(STARTER_CONFIG, *overrides)
    outcome = train_task(task, config, seed, get_run_paths(root, *key))
    return format_row(key, outcome)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.suite.growth", description=__doc__)
    parser.add_argument("directory", type=Path, help="where the runs are kept")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--out", type=Path, default=RESULTS_PATH)
    args = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    for variants in ["original"], ["initialized", "scratch"]:
        keys = [(v, name, seed) for seed in seeds for name in GROWN_TASKS for v in variants]
        run_missing_jobs(partial(run_job, args.directory.resolve()), keys, COLUMNS, args.out, None)
    print(args.out.read_text())


if __name__ == "__main__":
    main()
