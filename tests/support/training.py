"""Runs `mlagents-learn` for tests. Each run is a fork of a process that has done the imports."""

import json
import multiprocessing
import os
import re
import shlex
import socket
import sys
import time
from pathlib import Path

import yaml

TESTS = Path(__file__).parent.parent
CONFIGS = TESTS.parent / "config"
LOCK = ["--env", "builtin:lock", "--num-areas", "4", "--env-args", "horizon=4", "actions=2"]
ENDLESS = {"max_steps": 10**9, "summary_freq": 500}
MEMORY = {"memory": {"sequence_length": 4, "memory_size": 8}, "normalize": True}

FORK_CONTEXT = multiprocessing.get_context("forkserver")
FORK_CONTEXT.set_forkserver_preload(
    [
        "mlagents.trainers.learn",
        "torch._dynamo",
        "onnx",
        "mlagents_rcgvf.plugin.hooks.launch",
        "scipy.linalg",
    ]
)


def create_behavior_config(trainer="ppo", signals=("extrinsic", "rc_gvf"), **changes):
    """Settings for a run of a few hundred steps."""
    if not isinstance(signals, dict):
        signals = {name: {} for name in signals}
    replay = {
        "sac": {"buffer_size": 1000, "steps_per_update": 20},
        "replay_ac": {"buffer_size": 0, "buffer_init_steps": 64, "replay_ratio": 1},
    }.get(trainer, {})
    return {
        "trainer_type": trainer,
        "max_steps": 300,
        "summary_freq": 100,
        "time_horizon": 8,
        "reward_signals": signals,
        **changes,
        "hyperparameters": {
            "batch_size": 32,
            "buffer_size": 64,
            **replay,
            **changes.get("hyperparameters", {}),
        },
        "network_settings": {"hidden_units": 16, **changes.get("network_settings", {})},
    }


def write_player_script(directory):
    script = Path(directory, "game")
    command = shlex.join([sys.executable, str(TESTS / "support/player.py")])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def create_player_arguments(directory, **game):
    """Arguments that train `scripted_game.Game(**game)` as a Unity build."""
    connection = [
        "--env",
        str(write_player_script(directory)),
        "--base-port",
        str(find_free_port()),
    ]
    return [*connection, "--timeout-wait", "20", "--env-args", "--game", json.dumps(game)]


def _learn(arguments, log, start_method, prepare):
    from mlagents.trainers import learn

    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    multiprocessing.set_start_method(start_method, force=True)
    sys.argv = ["mlagents-learn", *arguments]
    try:
        if prepare:
            prepare()
        learn.main()
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)


class Run:
    """Starts at once. `config` is a file, a whole config, or the settings of every behavior."""

    def __init__(
        self, directory, config, *arguments, name="run", start_method="fork", prepare=None
    ):
        self.directory, self.log = Path(directory, "results", name), Path(directory, f"{name}.log")
        if isinstance(config, dict):
            complete = {"default_settings": config} if "reward_signals" in config else config
            config = Path(directory, f"{name}.yaml")
            config.write_text(yaml.safe_dump(complete, sort_keys=False))
        common = [config, "--results-dir", self.directory.parent, "--run-id", name, "--seed", 1]
        argv = list(map(str, [*common, *arguments]))
        self.log.write_text("")
        self.process = FORK_CONTEXT.Process(
            target=_learn, args=(argv, self.log, start_method, prepare)
        )
        self.process.start()

    @property
    def output(self):
        return self.log.read_text()

    def finish(self, code=0, timeout=120):
        self.process.join(timeout)
        is_hung = self.process.is_alive()
        self.process.kill()
        assert not is_hung and self.process.exitcode == code, self.output[-3000:]
        return self

    def assert_refused(self, message):
        """The run ends with one error, which contains `message`."""
        output = self.finish(1).output
        errors = [line for line in output.splitlines() if line.startswith("Error:")]
        assert len(errors) == 1 and message in errors[0] and "Traceback" not in output, output[
            -3000:
        ]
        return self

    def read_files(self, *suffixes):
        """Return the contents of the run's files, except the record of the last writer."""
        paths = [p for p in self.directory.rglob("*") if p.is_file() and p.stem != "writer"]
        return {p: p.read_bytes() for p in paths if not suffixes or p.suffix in suffixes}

    def wait_for(self, text):
        wait_until(lambda: text in self.output or not self.process.is_alive())
        assert text in self.output, self.output[-3000:]
        return self

    def get_checkpoint_path(self, behavior=None):
        return next(self.directory.glob(f"{behavior or '*'}/checkpoint.pt"))

    def load_checkpoint(self, behavior=None):
        import torch

        return torch.load(self.get_checkpoint_path(behavior), weights_only=True)

    def get_step(self, behavior=None):
        (count,) = self.load_checkpoint(behavior)["global_step"].values()
        return int(count)

    def read_curves(self, behavior=None):
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

        events = EventAccumulator(str(self.get_checkpoint_path(behavior).parent)).Reload()
        return {tag: [e.value for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def train(*arguments, **options):
    return Run(*arguments, **options).finish()


def wait_until(condition, timeout=60, interval=0.02):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, (
            f"The condition was still false after {timeout} seconds."
        )
        time.sleep(interval)


def collect_tensors(saved):
    """Every tensor in a checkpoint, by its path."""
    if hasattr(saved, "shape"):
        return {"": saved}
    if not isinstance(saved, dict):
        return {}
    return {
        f"{key}/{path}": x
        for key, part in saved.items()
        for path, x in collect_tensors(part).items()
    }


def are_tensors_equal(first, second):
    first, second = collect_tensors(first), collect_tensors(second)
    assert first
    return first.keys() == second.keys() and all(first[key].equal(second[key]) for key in first)


def assert_loads(run):
    import onnx

    assert all(x.isfinite().all() for x in collect_tensors(run.load_checkpoint()).values())
    for path in run.directory.rglob("*.onnx"):
        onnx.checker.check_model(path)


def assert_trained(run, behavior=None, signal="RC-GVF"):
    """The run computed a bonus, trained the policy and the predictor, and saved a finite model."""
    saved = run.load_checkpoint(behavior)
    # ML-Agents initializes these biases to zero, and only a gradient step changes them.
    biases = [x for key, x in saved["Policy"].items() if re.match(r"action_model.*\.bias", key)]
    assert biases and all(bias.any() for bias in biases), "The policy never changed."
    assert all(tensor.isfinite().all() for tensor in collect_tensors(saved).values())
    assert saved[f"Module:{signal}"]["networks"]["updates"] > 0
    assert max(run.read_curves(behavior)[f"{signal}/Bonus Scaled"]) > 0
    assert run.get_checkpoint_path(behavior).parent.with_suffix(".onnx").stat().st_size > 0
