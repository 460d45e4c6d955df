"""A stand-in for a Unity player or the Editor: a gRPC client of ML-Agents' protocol on loopback.

    player.py --mlagents-port PORT --game JSON [OPTION ...]

The JSON holds the arguments of `scripted_game.Game`, or {"env": NAME} for one of our environments.

--hang STEP FILE      The first player to reach STEP (0: before connecting) writes its process id
                      to FILE, and never sends another message.
--pause STEP FILE     Creates FILE at STEP, and continues when it is deleted, like a paused Editor.
--stop STEP           Sends status 400 at STEP and waits for the reply, like Stop in the Editor.
--corrupt STEP MODE   Sends a `truncated` or an `oversized` message at STEP.
--success-tag TAG     Reports a statistic for each ended episode: 1 if it timed out, or else 0.
--replay SECONDS      Records the game beforehand, so that a step costs only a sleep of SECONDS.
--reply-log FILE      Appends the arguments and, in hex, each of the trainer's replies to FILE.
"""

import argparse
import io
import itertools
import json
import os
import struct
import sys
import time
from pathlib import Path

import grpc
import numpy as np
from mlagents_envs.communicator_objects import command_pb2, observation_pb2
from mlagents_envs.communicator_objects.agent_action_pb2 import AgentActionProto
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.side_channel import OutgoingMessage
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel
from PIL import Image
from scripted_game import BatchedGame, Game

METHOD = "/communicator_objects.UnityToExternalProto/Exchange"
RECORDED_STEPS = 4096
EPISODE = 1000  # Decisions after which a replay ends every episode, as Pyramids does.


def encode(report, spec, info):
    info.id, info.reward = report.id, report.reward
    info.done, info.max_step_reached = report.done, report.interrupted
    info.group_id, info.group_reward = report.group, report.group_reward
    info.action_mask.extend(report.blocked)
    for sensor, values in zip(spec.observation_specs, report.obs):
        obs = info.observations.add(name=sensor.name, shape=sensor.shape)
        obs.dimension_properties.extend(map(int, sensor.dimension_property))
        obs.observation_type = sensor.observation_type.value
        if len(sensor.shape) == 3 and sensor.shape[0] == 3:
            png = io.BytesIO()
            pixels = np.rint(values * 255).astype(np.uint8).transpose(1, 2, 0)
            Image.fromarray(pixels).save(png, "PNG", compress_level=1)
            obs.compression_type, obs.compressed_data = observation_pb2.PNG, png.getvalue()
        else:
            obs.float_data.data.extend(values.ravel().tolist())


def hang_if_due(step, hang):
    if hang and step == int(hang[0]) and not Path(hang[1]).exists():
        Path(hang[1]).write_text(str(os.getpid()))
        time.sleep(600)


def pause_if_due(step, pause):
    if pause and step == int(pause[0]):
        Path(pause[1]).touch()
        while Path(pause[1]).exists():
            time.sleep(0.02)


def create_handshake():
    message = UnityMessageProto(header={"status": 200})
    start = message.unity_output.rl_initialization_output
    start.communication_version, start.package_version = "1.5.0", "test"
    start.capabilities.baseRLCapabilities = start.capabilities.trainingAnalytics = True
    return message


def encode_stat(tag="Game/Stat", value=7):
    stat = OutgoingMessage()
    stat.write_string(tag)
    stat.write_float32(value)
    stat.write_int32(0)
    size = struct.pack("<i", len(stat.buffer))
    return StatsSideChannel().channel_id.bytes_le + size + stat.buffer


def create_step_message(reports, spec, announced):
    message = UnityMessageProto(header={"status": 200})
    output = message.unity_output
    for name, agents in reports.items():
        for report in agents:
            encode(report, spec, output.rl_output.agentInfos[name].value.add())
        if agents and name not in announced:
            announced.add(name)
            brain = output.rl_initialization_output.brain_parameters.add(brain_name=name)
            brain.action_spec.num_continuous_actions = spec.action_spec.continuous_size
            brain.action_spec.num_discrete_actions = spec.action_spec.discrete_size
            brain.action_spec.discrete_branch_sizes.extend(spec.action_spec.discrete_branches)
    return message


def generate_steps(game, success_tag=None):
    """Receive each command through `send`, and yield the message that follows it."""
    announced, message = set(), None
    while True:
        command = (yield message).rl_input
        if command.command == command_pb2.RESET:
            reports = game.reset()
        else:
            reports = game.step({name: list(a.value) for name, a in command.agent_actions.items()})
        message = create_step_message(reports, game.spec, announced)
        stats = [encode_stat()]
        if success_tag:  # The opposite of the rewards, so that a test can tell which is counted.
            ended = [report for agents in reports.values() for report in agents if report.done]
            stats += [encode_stat(success_tag, report.interrupted) for report in ended]
        message.unity_output.rl_output.side_channel = b"".join(stats)
        message = message.SerializeToString()


def replay_steps(game, seconds):
    """Like `generate_steps`, but repeat a recording of random actions."""
    rng, spec, announced = np.random.default_rng(0), game.spec, set()
    reports = game.reset()
    first = create_step_message(reports, spec, announced).SerializeToString()
    (agents,) = reports.values()
    terminals = [report._replace(done=True, interrupted=True) for report in agents]
    last = create_step_message({game.name: terminals + agents}, spec, announced).SerializeToString()
    recording = []
    for _ in range(min(RECORDED_STEPS // len(agents), EPISODE)):
        draws = rng.integers(spec.action_spec.discrete_branches, size=(len(agents), 1))
        reports = game.step({game.name: [AgentActionProto(discrete_actions=x) for x in draws]})
        recording.append(create_step_message(reports, spec, announced).SerializeToString())
    yield
    yield first
    for message in itertools.cycle([*itertools.islice(itertools.cycle(recording), EPISODE), last]):
        if seconds:
            time.sleep(seconds)
        yield message


def corrupt(data, mode):
    if mode == "truncated":
        return data[:-5]
    message = UnityMessageProto.FromString(data)
    (agents,) = message.unity_output.rl_output.agentInfos.values()
    agents.value[0].observations[0].float_data.data.extend([0] * 2**20)
    return message.SerializeToString()


def run_session(arguments):
    steps, options = itertools.count(), arguments.game
    hang_if_due(next(steps), arguments.hang)
    address = f"127.0.0.1:{arguments.mlagents_port}"
    channel = grpc.insecure_channel(address, [("grpc.max_reconnect_backoff_ms", 100)])
    call = channel.unary_unary(METHOD, response_deserializer=UnityMessageProto.FromString)

    def log_line(line):
        with open(arguments.reply_log, "a") as file:
            print(line, file=file)

    if arguments.reply_log:
        log_line(sys.argv[1:])

    def exchange(data):
        reply = call(data, wait_for_ready=True, timeout=120)
        if arguments.reply_log:
            log_line(reply.SerializeToString().hex())
        return reply

    seed = exchange(create_handshake().SerializeToString()).unity_input.rl_initialization_input.seed
    game = (BatchedGame if "env" in options else Game)(seed=seed, **options)
    if arguments.replay is None:
        messages = generate_steps(game, arguments.success_tag)
    else:
        messages = replay_steps(game, arguments.replay)
    next(messages)
    reply = exchange(UnityMessageProto(header={"status": 200}).SerializeToString())
    while reply.header.status == 200:
        hang_if_due(step := next(steps), arguments.hang)
        pause_if_due(step, arguments.pause)
        if step == arguments.stop:
            exchange(UnityMessageProto(header={"status": 400}).SerializeToString())
            return
        data = messages.send(reply.unity_input)
        if arguments.corrupt and step == int(arguments.corrupt[0]):
            data = corrupt(data, arguments.corrupt[1])
        reply = exchange(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--mlagents-port", type=int)
    parser.add_argument("--game", type=json.loads, default={})
    parser.add_argument("--hang", nargs=2)
    parser.add_argument("--pause", nargs=2)
    parser.add_argument("--stop", type=int)
    parser.add_argument("--corrupt", nargs=2)
    parser.add_argument("--success-tag")
    parser.add_argument("--replay", type=float)
    parser.add_argument("--reply-log")
    run_session(parser.parse_known_args()[0])
