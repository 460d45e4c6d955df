"""Compares our decoding and encoding of Unity's messages with ML-Agents'."""

import io
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.settings import RunOptions
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.observation_pb2 import PNG
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityCommunicatorStoppedException, UnityException
from mlagents_envs.rpc_utils import behavior_spec_from_proto, steps_from_proto
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from PIL import Image
from player import create_handshake, encode_stat

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport import arrays, protocol, wire

pytestmark = pytest.mark.filterwarnings("ignore:Unexpected end-group tag")

NAME, OPTIONS = "A?team=0", RunOptions()
# Shape, image count and channel mapping. The length prefix grows to 2 bytes from 31 to 32 floats.
SENSORS = {
    "empty": ((0,), 0, ()),
    "short": ((31,), 0, ()),
    "long": ((32,), 0, ()),
    "longer": ((4096,), 0, ()),
    "entities": ((4, 3), 0, ()),
    "grid": ((2, 5, 4), 0, ()),
    "camera": ((3, 5, 4), 1, ()),
    "gray": ((1, 5, 4), 1, ()),
    "jpeg": ((3, 9, 17), 1, ()),
    "jpeg gray": ((1, 9, 17), 1, (0, 0, 0)),
    "five channels": ((5, 5, 4), 2, ()),
    "stacked gray": ((2, 5, 4), 2, (0, 0, 0, 1, 1, 1)),
    "stacked pairs": ((4, 5, 4), 2, (0, 1, -1, 2, 3, -1)),
}


def encode_image(image_format, pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, image_format)
    return file.getvalue()


encode_png, encode_jpeg = partial(encode_image, "PNG"), partial(encode_image, "JPEG")


@st.composite
def step_messages(draw, sensors=tuple(SENSORS)):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sensors = draw(st.lists(st.sampled_from(sensors), min_size=1, max_size=4))
    message = UnityMessageProto(header={"status": 200})
    output = message.unity_output
    output.rl_output.side_channel = encode_stat()
    for name in draw(st.sampled_from([[NAME], [NAME, "B?team=1"]])):
        branches = draw(st.lists(st.integers(1, 4), max_size=3))
        actions = output.rl_initialization_output.brain_parameters.add(brain_name=name).action_spec
        actions.num_continuous_actions = draw(st.integers(0 if branches else 1, 2))
        actions.num_discrete_actions, actions.discrete_branch_sizes[:] = len(branches), branches
        for done in draw(st.lists(st.booleans(), min_size=1, max_size=5)):
            agent = output.rl_output.agentInfos[name].value.add(done=done)
            agent.id, agent.group_id = rng.integers(-(2**31), 2**31, 2) * rng.integers(2, size=2)
            agent.reward, agent.group_reward = rng.normal(size=2) * rng.integers(2, size=2)
            agent.max_step_reached = bool(rng.integers(2))
            agent.action_mask[:] = (rng.random(sum(branches) * rng.integers(2)) < 0.5).tolist()
            if rng.integers(2):  # Fields of a later version, one of each wire type.
                agent.MergeFromString(bytes([8, 255, 1, 17, *[200] * 8, 26, 1, 56, 37, *[200] * 4]))
            for sensor in sensors:
                shape, count, mapping = SENSORS[sensor]
                obs = agent.observations.add(name=sensor, shape=shape)
                if count:
                    images = rng.integers(256, size=(count, *shape[1:], 3), dtype=np.uint8)
                    obs.compression_type, obs.compressed_channel_mapping[:] = PNG, mapping
                    encode = encode_jpeg if sensor.startswith("jpeg") else encode_png
                    obs.compressed_data = b"".join(map(encode, images))
                else:
                    values = rng.normal(size=shape) * 10.0 ** rng.integers(-45, 20, shape)
                    obs.float_data.data[:] = values.ravel().tolist()
    return message


def create_connected_protocol():
    session = protocol.Protocol(1, OPTIONS, {}, True)
    assert session.read_message(create_handshake().SerializeToString())
    session.encode_reset()  # This carries the engine's settings.
    return session


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tobytes() == expected.tobytes() and actual.flags.writeable
    else:
        assert actual == expected


@settings(max_examples=100)
@given(step_messages())
def test_decoded_steps_equal_stock_bit_for_bit(message):
    session, output = create_connected_protocol(), message.unity_output
    session.read_message(message.SerializeToString())
    assert session.step.environment_stats["Game/Stat"][0][0] == 7
    for brain in output.rl_initialization_output.brain_parameters:
        agents = output.rl_output.agentInfos[brain.brain_name].value
        stock_steps = steps_from_proto(agents, behavior_spec_from_proto(brain, agents[0]))
        steps = session.step.current_all_step_result[brain.brain_name]
        for actual, expected in zip(steps, stock_steps):
            assert len(actual) == len(expected)
            for field in vars(expected) if len(expected) else ["obs"]:
                assert_same(getattr(actual, field), getattr(expected, field))


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 5, 900]), st.integers(0, 3), st.integers(0, 3))
def test_encoded_actions_equal_stock(seed, agents, continuous, branches):
    rng = np.random.default_rng(seed)
    action = ActionTuple(
        rng.normal(size=(agents, continuous)), rng.integers(300, size=(agents, branches))
    )
    stock = SimpleNamespace(
        _env_state={NAME: [range(agents)]},
        _side_channel_manager=SideChannelManager([]),
        _wrap_unity_input=UnityEnvironment._wrap_unity_input,
    )
    data = create_connected_protocol().encode_actions(
        {NAME: ActionInfo(action, action, {}, list(range(agents)))}
    )
    expected = UnityEnvironment._generate_step_input(stock, {NAME: action})
    assert UnityMessageProto.FromString(data).unity_input == expected


def corrupt_bytes(original, rng):
    data = bytearray(original)
    for offset in rng.integers(len(data), size=rng.integers(1, 4)):
        data[offset : offset + rng.choice([1, 1, 1, 1, 1, 0, 5])] = rng.bytes(1)
    return bytes(data)


@given(step_messages([name for name in SENSORS if name != "longer"]), st.integers(0, 2**32))
def test_corrupt_bytes_raise_one_error_or_match_the_spec(message, seed):
    rng, original = np.random.default_rng(seed), message.SerializeToString()
    session = create_connected_protocol()
    for _ in range(20):
        session.read_message(original)
        try:
            session.read_message(corrupt_bytes(original, rng))
        except (UserError, UnityCommunicatorStoppedException, protocol.RepeatedHandshakeError):
            session = create_connected_protocol()
            continue
        for name, steps in session.step.current_all_step_result.items():
            sensors = session.readers[name].spec.observation_specs
            for agents in steps:
                assert [x.shape for x in agents.obs] == [(len(agents), *s.shape) for s in sensors]
                assert all(np.isfinite(x).all() for x in [*agents.obs, agents.reward])
        if len(session.readers) > len(message.unity_output.rl_output.agentInfos):
            session = create_connected_protocol()


@settings(max_examples=40)
@given(step_messages(["empty", "short", "entities"]), st.integers(0, 2**32))
def test_decoder_stays_in_bounds_and_agrees_with_protobuf(message, seed):
    """numba checks no index. Run as plain Python, the same code raises IndexError."""
    rng, output = np.random.default_rng(seed), message.unity_output
    agents = output.rl_output.agentInfos[NAME]
    spec = behavior_spec_from_proto(
        output.rl_initialization_output.brain_parameters[0], agents.value[0]
    )
    reader, original = arrays.StepReader(NAME, spec), agents.SerializeToString()
    with pytest.MonkeyPatch.context() as patch:
        for module in (wire, arrays):
            for name, function in vars(module).items():
                if hasattr(function, "py_func"):
                    patch.setattr(module, name, function.py_func)
        for _ in range(10):
            data = corrupt_bytes(original, rng)
            try:
                steps = reader.read_steps(np.frombuffer(data, np.uint8))
                stock_steps = steps_from_proto(type(agents).FromString(data).value, spec)
            except (ValueError, UserError, DecodeError, RuntimeError, UnityException):
                continue
            for actual, expected in zip(steps, stock_steps):
                assert_same(actual.obs, expected.obs)


def create_camera_message():
    message = UnityMessageProto(header={"status": 200})
    brain = message.unity_output.rl_initialization_output.brain_parameters.add(brain_name=NAME)
    brain.action_spec.num_continuous_actions = 1
    agent = message.unity_output.rl_output.agentInfos[NAME].value.add()
    image = encode_png(np.zeros((5, 4, 3), np.uint8))
    agent.observations.add(name="eye", shape=(3, 5, 4), compression_type=PNG)
    agent.observations[0].compressed_data = image
    agent.observations.add(name="rays", shape=(2,), float_data={"data": [1, 2]})
    return message, agent


def set_image_data(agent, data):
    agent.observations[0].compressed_data = data


@pytest.mark.parametrize(
    "corrupt, error_text",
    [
        (lambda _, a: a.observations.pop(), "number of sensors"),
        (lambda _, a: a.observations.add(), "number of sensors"),
        (lambda _, a: a.MergeFromString(bytes([3 * 8 + 3, 3 * 8 + 4])), "invalid field tag"),
        (lambda _, a: a.observations[1].float_data.data.pop(), "'rays': 1 values instead of 2"),
        (lambda _, a: a.observations[1].float_data.data.__setitem__(0, np.nan), "Sensor 'rays'"),
        (lambda _, a: setattr(a, "group_reward", np.inf), "The reward of A"),
        (
            lambda _, a: set_image_data(a, encode_png(np.zeros((900, 800, 3), np.uint8))),
            "800 x 900",
        ),
        (lambda _, a: set_image_data(a, b"GIF89a"), "'eye': not a PNG"),
        (lambda _, a: set_image_data(a, a.observations[0].compressed_data[:45]), "'eye'"),
        (lambda m, _: setattr(m.unity_output.rl_output, "side_channel", b"x"), "SideChannel"),
        (lambda m, _: m.ClearField("header"), "no header"),
        (lambda _, a: set_image_data(a, encode_jpeg(np.zeros((9, 8, 3), np.uint8))), "8 x 9"),
        (lambda _, a: set_image_data(a, encode_jpeg(np.zeros((5, 4, 3), np.uint8))[:99]), "'eye'"),
    ],
)
def test_decode_error_names_its_cause(corrupt, error_text):
    session, (message, agent) = create_connected_protocol(), create_camera_message()
    session.read_message(message.SerializeToString())
    message.unity_output.ClearField("rl_initialization_output")
    corrupt(message, agent)
    with pytest.raises(UserError, match=error_text):
        session.read_message(message.SerializeToString())


@pytest.mark.parametrize(
    "version, error_text", [("2.0.0", "uses version 2.0.0"), ("", "no protocol version")]
)
def test_incompatible_handshake_is_rejected(version, error_text):
    handshake = create_handshake()
    handshake.unity_output.rl_initialization_output.communication_version = version
    with pytest.raises(UserError, match=error_text):
        protocol.Protocol(0, OPTIONS, {}, True).read_message(handshake.SerializeToString())
