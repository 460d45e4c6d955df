"""Ctrl-C, SIGTERM and `kill -9`."""

import ctypes
import functools
import json
import os
import random
import signal
import time

import psutil
import pytest
import torch
from training import (
    ENDLESS,
    LOCK,
    Run,
    are_tensors_equal,
    assert_loads,
    create_behavior_config,
    create_player_arguments,
    train,
    wait_until,
)

from mlagents_rcgvf.checkpoints import checkpointer

both = pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
one = pytest.mark.parametrize("trainer", ["fast_ppo"])  # Where the trainer makes no difference.


@both
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_trainer_leaves_no_process(tmp_path, trainer, how):
    config = create_behavior_config(trainer, **ENDLESS, threaded=trainer == "ppo")
    run = Run(tmp_path, config, "--num-envs", 2, *create_player_arguments(tmp_path)).wait_for(
        "Step: 500"
    )
    family = psutil.Process(run.process.pid).children(recursive=True)
    os.kill(run.process.pid, how)
    run.finish(0 if how == signal.SIGTERM else -how)
    assert len(family) >= 4
    wait_until(lambda: all(not p.is_running() or p.status() == "zombie" for p in family), 20)
    if how == signal.SIGTERM:
        assert run.get_step() >= 480 and (run.directory / "Walker.onnx").exists()


@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.slow)])
@both
def test_kills_aimed_at_the_writes_leave_files_that_load(tmp_path, trainer, old, kills):
    config, rng = (
        create_behavior_config(trainer, **ENDLESS, checkpoint_interval=20),
        random.Random(0),
    )
    names = ["Lock/checkpoint.pt", "Lock/Lock-*.pt", "Lock/*.onnx", "run_logs/*.json"]
    for kill in range(kills):
        step, writing = old.get_step(), names[kill % len(names)] + ".partial"
        for leftover in old.directory.rglob("*.partial"):
            leftover.unlink()
        run = Run(tmp_path, config, "--resume", *LOCK)
        wait_until(lambda pattern=writing: any(old.directory.glob(pattern)), interval=0)
        time.sleep(rng.choice([0, 0, 0.001]))
        run.process.kill()
        assert f"Resuming training from step {step}." in run.finish(-9).output
        assert_loads(run)
        assert json.loads((run.directory / "run_logs/training_status.json").read_text())


def signal_during_update(number):
    step, calls = torch.optim.Adam.step, iter(range(10**9))

    def step_and_signal(*args, **kwargs):
        if next(calls) == 2:
            signal.raise_signal(number)
            signal.raise_signal(number)
        return step(*args, **kwargs)

    torch.optim.Adam.step = step_and_signal


@pytest.mark.parametrize("trainer, how", [("ppo", signal.SIGINT), ("fast_ppo", signal.SIGTERM)])
def test_a_stop_lets_the_update_finish(tmp_path, trainer, how):
    stop = functools.partial(signal_during_update, how)
    run = train(
        tmp_path, create_behavior_config(trainer, ["extrinsic"], **ENDLESS), *LOCK, prepare=stop
    )
    moments = run.load_checkpoint()["Optimizer:value_optimizer"]["state"].values()
    assert {int(each["step"]) for each in moments} == {6}  # Three epochs of two batches.
    assert run.get_step() < 120 and (run.directory / "Lock.onnx").exists()


def signal_during_env_step(fate):
    from gymnasium.envs.classic_control import CartPoleEnv

    step, calls = CartPoleEnv.step, iter(range(10**9))

    def stop():
        signal.raise_signal(signal.SIGTERM)
        time.sleep(1000)

    def step_and_signal(env, action):
        if next(calls) == 400:
            if fate == "swallowed":
                ctypes.CFUNCTYPE(None)(stop)()  # As when numba's compiler calls back into Python.
            else:
                try:
                    stop()
                except KeyboardInterrupt:
                    raise RuntimeError("no compiled object yet") from None
        return step(env, action)

    CartPoleEnv.step = step_and_signal


@pytest.mark.parametrize("fate", ["swallowed", "replaced"])
def test_a_stop_outlasts_an_environment_that_loses_the_interrupt(tmp_path, fate):
    stop = functools.partial(signal_during_env_step, fate)
    run = Run(
        tmp_path,
        create_behavior_config("fast_ppo", **ENDLESS),
        "--env",
        "gym:CartPole-v1",
        prepare=stop,
    )
    assert 100 < run.finish(timeout=60).get_step() < 500 and (run.directory / "Gym.onnx").exists()


def shorten_save_interval(seconds):
    checkpointer.SECONDS_BETWEEN_SAVES = seconds


@both
def test_a_kill_between_checkpoints_loses_little(tmp_path, trainer):
    assert checkpointer.SECONDS_BETWEEN_SAVES < 5 * 60
    often = functools.partial(shorten_save_interval, 0.1)
    run = Run(tmp_path, create_behavior_config(trainer, **ENDLESS), *LOCK, prepare=often).wait_for(
        "Step: 500"
    )
    wait_until(lambda: run.get_step() > 500)
    run.process.kill()
    step = run.finish(-9).get_step()
    assert (run.directory / "configuration.yaml").exists() and not list(
        run.directory.glob("*/Lock-*")
    )
    run = train(tmp_path, create_behavior_config(trainer, max_steps=step + 50), "--resume", *LOCK)
    assert f"from step {step}." in run.output and "WARNING" not in run.output


@both
def test_saves_by_the_clock_change_no_result_and_no_numbered_checkpoint(tmp_path, trainer):
    config = create_behavior_config(
        trainer, checkpoint_interval=100, keep_checkpoints=2, max_steps=220
    )
    rare = train(tmp_path, config, *LOCK, name="rare")
    often = train(tmp_path, config, *LOCK, prepare=functools.partial(shorten_save_interval, 0))
    assert are_tensors_equal(rare.load_checkpoint(), often.load_checkpoint())
    first, second = (
        {path.name for path in run.directory.glob("*/Lock-*")} for run in (rare, often)
    )
    assert first == second and len(first) == 4


@one
def test_an_early_kill_after_force_does_not_resume_the_old_run(tmp_path, trainer, old):
    run = Run(tmp_path, create_behavior_config(trainer, **ENDLESS), "--force", *LOCK).wait_for(
        "Step: 500"
    )
    run.process.kill()
    assert run.finish(-9).get_step() == 0
