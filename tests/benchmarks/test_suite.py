from concurrent.futures import ProcessPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from mlagents.trainers.stats import StatsPropertyType
from studies import write_config, write_events, write_summary
from training import FORK_CONTEXT, create_behavior_config

from benchmarks.suite import training, verdicts
from benchmarks.suite.__main__ import VARIANTS, select_variants
from benchmarks.suite.results import get_run_paths
from benchmarks.suite.summary import compute_interval, compute_relative_steps, generate_summary
from benchmarks.suite.tasks import TASKS, Task
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.early_stopping import StopRule
from mlagents_rcgvf.metrics.tags import EPISODE_LENGTH, RETURN
from mlagents_rcgvf.metrics.targets import Target


def test_relative_steps_is_the_interquartile_mean_of_ratios():
    baseline = {"a": np.array([100, 300]), "b": np.array([10, 10])}
    variant = {"a": np.array([2, 100]), "b": np.array([7, 90])}
    assert compute_relative_steps(variant, baseline) == pytest.approx((0.5 + 0.7) / 2)
    low, high = compute_interval(variant, baseline)
    assert low < 0.6 < high


def test_unsolved_run_counts_as_its_budget_and_one_seed_gets_no_ratio():
    tasks = {name: task for name, task in TASKS.items() if task.half == "tune"}
    rows = [{"variant": "fast_ppo", "task": name, "solved": ""} for name in tasks]
    rows += [{"variant": "new", "task": n, "solved": t.steps / 4} for n, t in tasks.items()]
    rows = 2 * rows + [{"variant": "one seed", "task": name, "solved": "1"} for name in tasks]
    *_, blank, ratio = generate_summary([row | {"sampled": ""} for row in rows], list(tasks))
    assert (blank, ratio) == ("", "new: 0.25 (0.25 to 0.25) of fast_ppo")


def test_low_deterministic_win_rate_is_bold():
    run = {"variant": "new", "task": "puck", "solved": "8000", "sampled": "0.90"}
    rows = [run | {"deterministic": wins} for wins in ("0.81", "0.80")]
    rows.append(run | {"solved": "", "deterministic": "0.10"})
    assert "| `puck` | 90% / 81%, 90% / **80%** |" in generate_summary(rows, ["puck", "arm"])


def test_variants_take_any_trainer_file_with_overrides(tmp_path):
    path = str(write_config(tmp_path / "a.yaml", trainer_type="ppo"))
    configs = select_variants(list(VARIANTS), [["new", path, "signals=rnd", "time_horizon=7"]])
    assert list(configs) == [*VARIANTS, "new"]
    trainer = configs["new"]["default_settings"]
    assert (trainer["trainer_type"], trainer["time_horizon"]) == ("ppo", 7)
    assert list(trainer["reward_signals"]) == ["extrinsic", "rnd"]
    with pytest.raises(UserError, match="betta"):
        select_variants([], [["new", path, "hyperparameters.betta=1"]])


def test_run_is_scored_on_any_target_and_its_model_is_evaluated(tmp_path):
    task = Task("builtin:lock", ("horizon=2", "actions=2"), steps=4000)
    settings = create_behavior_config("fast_ppo", ["extrinsic"], max_steps=10**6)
    settings["hyperparameters"] = {"batch_size": 256, "buffer_size": 512, "learning_rate": 0.01}
    config, run = {"behaviors": {"Lock": settings}}, get_run_paths(tmp_path, "a", "lock", 0)
    with ProcessPoolExecutor(1, FORK_CONTEXT) as pool:
        outcome = pool.submit(
            training.train_task, task, config, 0, run, StopRule(Target(-100))
        ).result()
    assert outcome.solved == outcome.steps == 4000
    assert outcome.final < outcome.sampled <= outcome.deterministic
    assert "Step: 4000" in run.console_log.read_text() and run.find_checkpoints()


@pytest.mark.parametrize(
    ("wins", "solved_step", "stop_step"),
    [
        ([0, 1, 1, 1, 0], 20_000, 40_000),
        ([1, 0, 1, 1, 1], 30_000, 50_000),
        ([0, 0, 0, 0, 1], None, 40_000),
    ],
)
def test_task_is_solved_once_the_wins_hold(tmp_path, wins, solved_step, stop_step):
    writer = training.BudgetWriter(tmp_path, training.SOLVED_RULE, budget=40_000)
    writer.stop = Mock()
    settings = create_behavior_config(signals={}, max_steps=10**6)
    writer.add_property("Game", StatsPropertyType.HYPERPARAMETERS, settings)
    for i, won in enumerate(wins, 1):
        write_summary([writer], 10_000 * i, [0] * 100, [100] * 100, [won] * 100)
        writer.on_add_stat("Game", "Step", 10_000 * i)
    writer.stop.assert_called_once()
    tracker = writer.trackers["Game"]
    assert (tracker.streak_start, tracker.step) == (solved_step, stop_step)


def test_verdicts_are_compared_with_the_recorded_outcomes(tmp_path):
    csv_path = tmp_path / "runs.csv"
    rows = "a,puck,0,10000,40000", "a,puck,1,,40000", "a,puck,2,10000,40000", "a,puck,3,,40000"
    csv_path.write_text("\n".join(["variant,task,seed,solved,steps", *rows]))
    for seed, win_rate in enumerate([1, 0, 0]):
        scalars = {RETURN: 0, f"{RETURN}_hist": 100, EPISODE_LENGTH: 99, "Gym/Success": win_rate}
        directory = get_run_paths(tmp_path, "a", "puck", seed).root / "Gym"
        write_events(directory, [(10_000 * i, i, scalars) for i in range(1, 5)])
    assert list(verdicts.generate_report(list(verdicts.read_verdicts(csv_path, tmp_path)))) == [
        "Correct verdicts: 2 of 3",
        "Correct from the return alone: 1 of 3",
        "Runs without a win called healthy: 0 of 2",
        "Solved runs called stuck halfway: 1 of 2",
        "Incorrect: a on puck, seed 2: Stuck",
    ]
