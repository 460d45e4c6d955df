"""Pause, Stop and Play in the Editor, which the stand-in player imitates."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import grpc
import pytest
from mlagents.trainers.settings import RunOptions
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityTimeOutException
from player import METHOD, create_handshake
from training import (
    ENDLESS,
    TESTS,
    Run,
    assert_loads,
    create_behavior_config,
    find_free_port,
    wait_until,
)

from mlagents_rcgvf.plugin.stopping import StopRequest
from mlagents_rcgvf.transport.unity import UnityManager

STOPPED = "Press Play to continue the run, or Ctrl-C to end it."


def set_editor_port(port):
    UnityEnvironment.DEFAULT_EDITOR_PORT = port


@pytest.fixture
def port():
    return find_free_port()


@pytest.fixture
def press_play(port):
    players = []

    def start(*arguments, **game):
        command = [sys.executable, TESTS / "support/player.py", "--mlagents-port", port]
        command += ["--game", json.dumps(game), *arguments]
        players.append(subprocess.Popen(list(map(str, command))))
        return players[-1]

    yield start
    for player in players:
        player.kill()
        player.wait()


@pytest.fixture
def start_run(tmp_path, port):
    runs = []

    def start(config, *arguments):
        prepare = partial(set_editor_port, port)
        runs.append(Run(tmp_path, config, "--env", "editor", *arguments, prepare=prepare))
        return runs[-1]

    yield start
    for run in runs:
        run.process.kill()


def test_pause_longer_than_the_timeout_does_not_end_the_run(tmp_path, start_run, press_play):
    paused = tmp_path / "paused"
    press_play("--pause", 20, paused)  # It waits for the trainer, so Play cannot time out.
    run = start_run(create_behavior_config("fast_ppo", ["extrinsic"]), "--timeout-wait", 5)
    run.wait_for("The Editor has sent nothing for 5 s")
    wait_until(paused.exists)
    paused.unlink()
    assert run.finish().get_step() >= 300 and "Restarting" not in run.output


@pytest.mark.parametrize("trainer, threaded", [("fast_ppo", False), ("ppo", True)])
def test_stop_saves_and_play_continues_with_new_episodes(start_run, press_play, trainer, threaded):
    """Every episode times out after 12 steps. Both Stops fall in the middle of an episode."""
    config = create_behavior_config(trainer, threaded=threaded, time_horizon=4, summary_freq=20)
    run = start_run(config | {"max_steps": 10**9}, "--max-lifetime-restarts", 0)
    saved_steps = []
    for count in (1, 2):
        assert press_play("--stop", 35, length=99).wait(60) == 0
        wait_until(lambda n=count: run.output.count(STOPPED) == n or not run.process.is_alive())
        saved_steps.append(run.get_step())
        assert (run.directory / "Walker.onnx").exists() and run.process.is_alive()
    assert 0 < saved_steps[0] < saved_steps[1]

    os.kill(run.process.pid, signal.SIGINT)
    assert_loads(run.finish())
    assert set(run.read_curves()["Environment/Episode Length"]) == {11}


def test_play_after_a_crash_of_the_editor_continues(tmp_path, start_run, press_play):
    run = start_run(create_behavior_config("fast_ppo", ["extrinsic"]))
    assert press_play(crash=[20, str(tmp_path / "crashed")]).wait(60) == 3
    press_play()
    assert run.finish().get_step() >= 300 and "started Play mode again" in run.output


def test_sensor_change_between_stop_and_play_gives_one_error(start_run, press_play):
    run = start_run(create_behavior_config("fast_ppo", ["extrinsic"], **ENDLESS))
    press_play("--stop", 20).wait(60)
    press_play(sensors=["rays"])
    assert_loads(run.assert_refused("It had sensor shapes [(3,)], 0 continuous actions"))


def test_first_play_has_a_timeout(monkeypatch, port):
    monkeypatch.setattr(UnityEnvironment, "DEFAULT_EDITOR_PORT", port)
    options = RunOptions()
    options.env_settings.timeout_wait = 0
    with (
        closing(UnityManager(options, None)) as manager,
        pytest.raises(UnityTimeOutException, match="Press Play sooner"),
    ):
        manager.reset()


def test_run_survives_a_stale_session_and_a_stop_before_any_step(port, start_run, press_play):
    run = start_run(create_behavior_config("fast_ppo", ["extrinsic"])).wait_for(
        "pressing the Play button"
    )
    step, stop = (UnityMessageProto(header={"status": status}) for status in (200, 400))
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        serializers = UnityMessageProto.SerializeToString, UnityMessageProto.FromString
        exchange = channel.unary_unary(METHOD, *serializers)
        replies = [exchange(x, timeout=60) for x in (step, create_handshake(), step, stop)]
    assert [reply.header.status for reply in replies] == [400, 200, 200, 400]
    assert "are saved" not in run.wait_for(STOPPED).output
    press_play()
    assert run.finish().get_step() >= 300


def test_ctrl_c_waits_for_the_save_after_stop():
    stop, events = StopRequest(), []

    def save():
        stop.handle_signal()
        events.append("saved")

    with pytest.raises(KeyboardInterrupt):
        stop.call_interruptibly(stop.call_uninterruptibly, save)
    assert events == ["saved"]
