"""Failures in the middle of a run, through `mlagents-learn`."""

import functools
import gc
import sys
from collections import deque

import psutil
import pytest
import torch
from training import (
    ENDLESS,
    LOCK,
    Run,
    assert_loads,
    collect_tensors,
    create_behavior_config,
    create_player_arguments,
)

both = pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])


@both
def test_a_killed_worker_ends_the_run_with_a_saved_model(tmp_path, trainer):
    run = Run(
        tmp_path, create_behavior_config(trainer, **ENDLESS), "--num-envs", 2, *LOCK
    ).wait_for("Step: 500")
    psutil.Process(run.process.pid).children()[-1].kill()
    assert "died (exit code -9)" in run.finish(1, timeout=30).output
    assert run.get_step() >= 480 and (run.directory / "Lock.onnx").exists()


def inject_cartpole_error():
    from gymnasium.envs.classic_control import CartPoleEnv

    step, count = CartPoleEnv.step, iter(range(500, -1, -1))
    CartPoleEnv.step = lambda env, action: step(env, action) if next(count) else 1 / 0


@pytest.mark.parametrize("workers", [1, 2])
def test_an_error_in_the_environment_ends_the_run_with_a_saved_model(tmp_path, workers):
    env = ["--env", "gym:CartPole-v1", "--num-envs", workers]
    run = Run(
        tmp_path, create_behavior_config("fast_ppo", **ENDLESS), *env, prepare=inject_cartpole_error
    ).finish(1)
    assert "ZeroDivisionError" in run.output and run.get_step() > 100


def inject_update_error():
    from mlagents_rcgvf.signals.signal import Signal

    Signal.optimize_predictor = lambda _: 1 / 0


@both
def test_an_error_on_the_trainers_thread_ends_the_run(tmp_path, trainer):
    config = create_behavior_config(trainer, **ENDLESS, threaded=True)
    run = Run(tmp_path, config, *LOCK, prepare=inject_update_error).finish(1, timeout=30)
    assert "ZeroDivisionError" in run.output
    assert_loads(run)


@pytest.mark.parametrize(
    "trainer, sensor, value, message",
    [
        ("ppo", "vector", "nan", "Sensor 'vector'"),
        ("fast_ppo", "grid", "inf", "Sensor 'grid'"),
        ("ppo", "grid", "1e36", "last good"),
        ("fast_ppo", "vector", "1e36", "last good"),
    ],
)
def test_bad_observations_stop_the_run_with_a_good_model(tmp_path, trainer, sensor, value, message):
    game = create_player_arguments(tmp_path, sensors=["rays", sensor], poison=[40, value])
    run = Run(tmp_path, create_behavior_config(trainer, max_steps=900), *game).finish(1)
    assert message in run.output
    assert_loads(run)


def count_blocks(path):
    """Have each summary note how many blocks of memory Python holds."""
    from mlagents.trainers.stats import StatsReporter, StatsWriter

    from mlagents_rcgvf.diagnosis import coverage_tracker

    coverage_tracker.FIT_STEP_COUNT = 100  # It keeps these until it has them all.

    class Counter(StatsWriter):
        def write_stats(self, category, values, step):
            gc.collect()
            with open(path, "a") as file:
                print(sys.getallocatedblocks(), file=file)

    StatsReporter.add_writer(Counter())


@both
@pytest.mark.parametrize("ids", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_memory_stays_flat_over_agents_that_live_one_step(tmp_path, trainer, ids):
    sizes = {"batch_size": 99, "buffer_size": 99, "num_epoch": 1}
    config = create_behavior_config(
        trainer, hyperparameters=sizes, max_steps=ids, summary_freq=ids // 5
    )
    game = create_player_arguments(tmp_path, agents=50, limit=1, new_ids=True)
    counter = functools.partial(count_blocks, tmp_path / "blocks")
    Run(tmp_path, config, *game, prepare=counter).finish(timeout=900)
    _, second, *_, last = map(int, (tmp_path / "blocks").read_text().split())
    print(f"blocks of memory: {second:,}, then {last:,}")
    assert last - second < 600 + 0.1 * ids  # One object kept per agent would add 0.6 * ids.


def inject_infinite_reward():
    from gymnasium.envs.classic_control import CartPoleEnv

    step = CartPoleEnv.step

    def step_with_infinite_reward(env, action):
        observation, _, *rest = step(env, action)
        return observation, 1e20, *rest

    CartPoleEnv.step = step_with_infinite_reward


@pytest.mark.parametrize(
    "trainer, summary_freq", [("ppo", 1000), ("fast_ppo", 1000), ("sac", 1000), ("fast_ppo", 20)]
)
def test_huge_rewards_stop_the_run_with_a_good_model(tmp_path, trainer, summary_freq):
    config = create_behavior_config(
        trainer, ["extrinsic"], summary_freq=summary_freq, max_steps=900
    )
    if summary_freq == 20:  # Episodes are charted before the first update.
        config["hyperparameters"]["buffer_size"] = 600
    run = Run(tmp_path, config, "--env", "gym:CartPole-v1", prepare=inject_infinite_reward)
    assert "Loss of Gym became NaN or infinite" in run.assert_refused("huge rewards").output
    assert_loads(run)


def inject_adam_overflow():
    from mlagents.trainers.ppo.trainer import PPOTrainer

    update = PPOTrainer._update_policy

    def update_and_overflow(trainer):
        update(trainer)
        if trainer.brain_name == "B" and trainer.get_step > 120:
            next(iter(trainer.optimizer.optimizer.state.values()))["exp_avg_sq"].fill_(torch.inf)

    PPOTrainer._update_policy = update_and_overflow


def test_infinite_moments_are_not_saved_and_other_behaviors_are(tmp_path):
    game = create_player_arguments(tmp_path, behaviors=["A?team=0", "B?team=0", "C?team=0"])
    run = Run(tmp_path, create_behavior_config(max_steps=180), *game, prepare=inject_adam_overflow)
    run.assert_refused("optimizer state of B")
    assert run.get_step("A") > 180 and run.get_step("B") == 0 and run.get_step("C") > 180
    assert all(x.isfinite().all() for x in collect_tensors(run.load_checkpoint("B")).values())


def kill_worker_during_delivery():
    from mlagents_rcgvf.transport.managers import WorkerManager

    queue_steps, count = WorkerManager._queue_steps, iter(range(50, -1, -1))

    def queue_then_kill(manager):
        queue_steps(manager)
        if next(count) == 0:
            manager._await_steps()
            manager.env_workers[1].process.kill()
            manager._inbox.receive(None)
            manager._inbox.responses = deque(
                sorted(manager._inbox.responses, key=lambda response: -response.worker_id)
            )

    WorkerManager._queue_steps = queue_then_kill


def test_a_worker_that_dies_just_after_a_step_is_named(tmp_path):
    prepare = kill_worker_during_delivery
    run = Run(tmp_path, create_behavior_config(**ENDLESS), "--num-envs", 2, *LOCK, prepare=prepare)
    run.assert_refused("worker 1 died (exit code -9)")
