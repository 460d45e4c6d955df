"""One run of `mlagents-learn` on a task, until the target has held or the budget is spent."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.stats import StatsReporter

from benchmarks.suite.results import Key, Row, format_cell
from benchmarks.suite.tasks import Task
from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.progress import write_compared_config
from mlagents_rcgvf.cli.configs import Config, choose_environment, copy_config, get_trainer_blocks
from mlagents_rcgvf.cli.play.evaluation import evaluate
from mlagents_rcgvf.metrics.early_stopping import EarlyStoppingWriter, StopRule
from mlagents_rcgvf.metrics.targets import DEFAULT_HOLD_STEPS, DEFAULT_WIN_TARGET, Target

AREA_COUNT = 32
SUMMARY_STEPS = 4000
EPISODE_COUNT, EPISODE_STEP_LIMIT = 100, 20_000  # For evaluating the final model.
SOLVED_RULE = StopRule(DEFAULT_WIN_TARGET, DEFAULT_HOLD_STEPS)


class Outcome(NamedTuple):
    """The field names are columns of runs.csv."""

    solved: int | None  # The step from which the target was met and held.
    final: float | None  # The score of the last fair sample.
    steps: int
    seconds: float  # Of CPU time in training.
    sampled: float  # The scores of the final model.
    deterministic: float


COLUMNS = ("variant", "task", "seed", *Outcome._fields)


def format_row(key: Key, outcome: Outcome) -> Row:
    values = outcome._replace(seconds=round(outcome.seconds))
    return dict(zip(COLUMNS, map(format_cell, (*key, *values))))


class BudgetWriter(EarlyStoppingWriter):
    """Also stops at `budget` steps, unless the run is then holding its target."""

    def __init__(self, run_path: Path, rule: StopRule, budget: int):
        super().__init__(run_path, rule)
        self._budget = budget

    def should_stop(self) -> bool:
        return self.is_solved() or any(
            tracker.step >= self._budget and tracker.streak_start is None
            for tracker in self.trackers.values()
        )


def train_task(
    task: Task, config: Config, seed: int, run: RunPaths, rule: StopRule = SOLVED_RULE
) -> Outcome:
    """Call it in a new process: ML-Agents keeps global state, and stdout goes to the run's log."""
    start_time, writer = time.process_time(), BudgetWriter(run.root, rule, task.steps)
    torch.set_num_threads(1)
    StatsReporter.add_writer(writer)
    config = copy_config(config)
    choose_environment(config, task.env, list(task.args), AREA_COUNT)
    for trainer in get_trainer_blocks(config):
        trainer["summary_freq"] = SUMMARY_STEPS
        trainer.pop("stop_when", None)
    write_compared_config(run, config)
    with run.console_log.open("w") as log:
        os.dup2(log.fileno(), 1)
    options = learn.parse_command_line(
        [
            str(run.compared_config),
            f"--results-dir={run.root.parent}",
            f"--run-id={run.root.name}",
            f"--seed={seed}",
            "--force",
        ]
    )
    learn.run_cli(options)
    seconds = time.process_time() - start_time
    ((behavior, tracker),) = writer.trackers.items()
    if not writer.has_stopped and writer.steps[behavior] < writer.max_steps[behavior]:
        raise RuntimeError(f"The run on {task.env} was interrupted at step {tracker.step}.")
    return Outcome(
        tracker.streak_start if writer.is_solved() else None,
        tracker.history.get_latest_mean(),
        tracker.step,
        seconds,
        sampled=_evaluate_model(run, options, rule.target, deterministic=False),
        deterministic=_evaluate_model(run, options, rule.target, deterministic=True),
    )


def _evaluate_model(
    run: RunPaths, options: RunOptions, target: Target, deterministic: bool
) -> float:
    seed = options.env_settings.seed
    samples = evaluate(run.root, options, seed, EPISODE_COUNT, EPISODE_STEP_LIMIT, deterministic)
    (sample,) = samples.values()
    return float(
        np.mean([e.won if target.is_win_rate else e.total_reward for e in sample.episodes])
    )
