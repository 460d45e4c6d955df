"""Training over gRPC, against the stand-in for a Unity player."""

import json
from contextlib import closing

import pytest
from mlagents.trainers import learn
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.subprocess_env_manager import SubprocessEnvManager
from mlagents_envs.exception import UnityEnvironmentException, UnityTimeOutException
from training import (
    Run,
    are_tensors_equal,
    assert_loads,
    create_behavior_config,
    create_player_arguments,
    find_free_port,
    train,
    wait_until,
)

from mlagents_rcgvf.transport import protocol, server
from mlagents_rcgvf.transport.unity import UnityManager

NAME = "Walker?team=0"


def create_options(directory, *arguments, player=(), **game):
    config = directory / "config.yaml"
    config.write_text(json.dumps({"environment_parameters": {"level": 3}}))
    cli_args = create_player_arguments(directory, **game)
    cli_args[-3:-3] = arguments
    return learn.parse_command_line(list(map(str, [config, "--seed", 5, *cli_args, *player])))


class MoveRightPolicy:
    def __init__(self, spec, use_recurrent=False):
        self.spec, self.use_recurrent, self.calls = spec, use_recurrent, 0

    def get_action(self, steps, worker_id):
        self.calls += 1
        action = self.spec.action_spec.empty_action(len(steps))
        action.discrete[:] = 1
        return ActionInfo(action, action, {}, list(steps.agent_id))


def start_manager(manager, options, **policy):
    lessons = {name: p.curriculum[0].value for name, p in options.environment_parameters.items()}
    manager.reset(lessons)
    manager.set_policy(NAME, MoveRightPolicy(manager.training_behaviors[NAME], **policy))
    return manager.policies[NAME]


def test_player_receives_the_same_messages_as_from_stock(tmp_path):
    reply_log = tmp_path / "replies"
    cli_args = ["--no-graphics", "--num-areas", 3, "--time-scale", 7]
    options = create_options(tmp_path, *cli_args, player=["--reply-log", reply_log], continuous=1)
    env = options.env_settings
    factory = learn.create_environment_factory(
        env.env_path, True, False, 5, 3, 20, env.base_port, env.env_args, str(tmp_path)
    )
    replies, steps = [], []
    for create_manager in (SubprocessEnvManager, lambda *_: UnityManager(options, tmp_path)):
        with closing(create_manager(factory, options)) as manager:
            start_manager(manager, options)
            steps.append([manager.get_steps()[0] for _ in range(4)][1:])
        replies.append(reply_log.read_text().splitlines())
        reply_log.unlink()
    assert (
        replies[1][:7] == replies[0][:7]
    )  # Its arguments, the handshake, the reset, and four steps.
    assert replies[1][-1] == protocol.QUIT_MESSAGE.hex()
    for expected, actual in zip(*steps):
        assert actual.environment_stats == expected.environment_stats != {}


@pytest.mark.parametrize("memory, limit, calls", [(False, 1, 2), (True, 9, 2), (True, 1, 1)])
def test_actions_are_sent_before_the_step_is_processed(tmp_path, memory, limit, calls):
    reply_log = tmp_path / "replies"
    options = create_options(tmp_path, player=["--reply-log", reply_log], limit=limit)
    with closing(UnityManager(options, None)) as manager:
        policy = start_manager(manager, options, use_recurrent=memory)
        steps = manager.get_steps()
        assert policy.calls == calls  # A terminal step must clear a memory first.
        manager.process_steps(steps)
        assert policy.calls == 2
        wait_until(lambda: len(reply_log.read_text().splitlines()) == 5, 5)


def test_players_alternate_and_are_restarted_within_the_limit(tmp_path):
    cli_args = ["--num-envs", 2, "--max-lifetime-restarts", 1]
    options = create_options(tmp_path, *cli_args, player=["--stop", 40])
    worker_ids = []
    with closing(UnityManager(options, None)) as manager:
        start_manager(manager, options)
        with pytest.raises(protocol.UnityCommunicatorStoppedException):
            while len(worker_ids) < 1000:
                worker_ids += [step.worker_id for step in manager.get_steps()]
    assert (
        set(worker_ids[:39]) == {0, 1} and len(worker_ids) > 70 and max(manager.restart_counts) == 1
    )


def test_message_above_the_stock_size_limit_is_read(tmp_path):
    options = create_options(tmp_path, sensors=["grid"], agents=1400)  # 4.5 MB
    with closing(UnityManager(options, None)) as manager:
        start_manager(manager, options)
        (step,) = manager.first_step_infos
        assert step.current_all_step_result[NAME][0].obs[0].nbytes > 4 * 2**20


@pytest.mark.parametrize(
    "script, error", [("exit 3", UnityEnvironmentException), ("sleep 99", UnityTimeOutException)]
)
def test_player_that_never_connects_is_not_restarted(tmp_path, script, error):
    options = create_options(tmp_path, "--timeout-wait", 1)
    (tmp_path / "game").write_text(f"#!/bin/sh\n{script}\n")
    with closing(UnityManager(options, None)) as manager, pytest.raises(error):
        manager.reset()
    assert manager.restart_counts == [0]


def test_launch_script_may_exit_before_the_game(tmp_path):
    options, script = create_options(tmp_path, "--timeout-wait", 200), tmp_path / "game"
    script.write_text(script.read_text().replace("exec ", "").rstrip() + " &\n")
    with closing(UnityManager(options, None)) as manager:
        start_manager(manager, options)
        assert len(manager.get_steps()) == 1 and manager.restart_counts == [0]


def test_missing_build_gives_one_error(tmp_path):
    cli_args = ["--env", tmp_path / "nothing", "--base-port", find_free_port()]
    Run(tmp_path, create_behavior_config(), *cli_args).assert_refused("Couldn't launch")


def lower_message_limit():
    server.MAX_MESSAGE_BYTES = 2**20


@pytest.mark.parametrize(
    "mode, text", [("truncated", "cannot be read"), ("oversized", "limit of 1 MB")]
)
def test_invalid_message_gives_one_error_and_a_checkpoint(tmp_path, mode, text):
    game = [*create_player_arguments(tmp_path), "--corrupt", 40, mode]
    run = Run(
        tmp_path,
        create_behavior_config("fast_ppo", ["extrinsic"]),
        *game,
        prepare=lower_message_limit,
    )
    assert run.assert_refused(text).get_step() > 100 and "Restarting" not in run.output
    assert_loads(run)


def test_same_seed_gives_the_same_checkpoint(tmp_path):
    config = create_behavior_config("fast_ppo", ["extrinsic"])
    first, second = (
        train(tmp_path, config, *create_player_arguments(tmp_path), name=name) for name in "ab"
    )
    assert are_tensors_equal(first.load_checkpoint(), second.load_checkpoint())
    assert set(first.read_curves()["Game/Stat"]) == {7}
