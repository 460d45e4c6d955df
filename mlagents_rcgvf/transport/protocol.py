"""The trainer's side of ML-Agents' protocol with one player: bytes in, bytes out.

`UnityEnvironment` does the same, but blocks until Unity answers, so each player needs a process.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import mlagents_envs
import numpy as np
from google.protobuf.message import DecodeError
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.training_analytics_side_channel import TrainingAnalyticsSideChannel
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.header_pb2 import HeaderProto
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_rl_initialization_output_pb2 import (
    UnityRLInitializationOutputProto,
)
from mlagents_envs.communicator_objects.unity_rl_input_pb2 import UnityRLInputProto
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import (
    UnityCommunicationException,
    UnityCommunicatorStoppedException,
    UnityException,
)
from mlagents_envs.logging_util import get_logger
from mlagents_envs.rpc_utils import behavior_spec_from_proto
from mlagents_envs.side_channel import DefaultTrainingAnalyticsSideChannel
from mlagents_envs.side_channel.engine_configuration_channel import (
    EngineConfig,
    EngineConfigurationChannel,
)
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.arrays import StepReader, encode_actions, parse_agents
from mlagents_rcgvf.transport.wire import encode_field, iterate_fields

logger = get_logger(__name__)

OK_HEADER = UnityMessageProto(header={"status": 200}).SerializeToString()
QUIT_MESSAGE = UnityMessageProto(header={"status": 400}).SerializeToString()
# What protobuf, ML-Agents' readers and ours raise for malformed content.
DECODE_ERRORS = (DecodeError, UnityException, ValueError, IndexError, MemoryError, struct.error)

# Field numbers in Unity's messages, from the outermost inwards.
HEADER, UNITY_OUTPUT, UNITY_INPUT = 1, 2, 3
RL, INITIALIZATION = 1, 2
AGENT_INFOS, SIDE_CHANNEL_OUT = 2, 3
AGENT_ACTIONS, SIDE_CHANNEL_IN = 1, 5
KEY, VALUE = 1, 2
EMPTY_BYTES = np.frombuffer(b"", np.uint8)


class MissingHandshakeError(UserError):
    """The first message of a session is not a handshake."""


class RepeatedHandshakeError(UnityCommunicationException):
    """A handshake has arrived in the middle of a session."""


class Protocol:
    """One session. It adds each behavior to `behavior_specs`, which all sessions of a run share."""

    def __init__(
        self,
        worker_id: int,
        options: RunOptions,
        behavior_specs: dict[str, BehaviorSpec],
        is_training: bool,
    ):
        self.worker_id, self._options = worker_id, options
        self._behavior_specs, self._is_training = behavior_specs, is_training
        self.is_connected = False
        self.readers: dict[str, StepReader] = {}
        self.step = EnvironmentStep.empty(worker_id)  # The latest.
        self.parameters, self._stats = EnvironmentParametersChannel(), StatsSideChannel()
        self.analytics: TrainingAnalyticsSideChannel | None = None
        self._channels = SideChannelManager([])  # Known once Unity has said what it supports.
        self._actions: Mapping[str, ActionInfo] = {}

    def read_message(self, data: bytes) -> bytes | None:
        """Return the reply to a handshake. Any later message is stored in `step`."""
        try:
            message = dict(iterate_fields(np.frombuffer(data, np.uint8)))
            if HEADER not in message:
                raise ValueError("it has no header")
            if HeaderProto.FromString(message[HEADER].tobytes()).status != 200:
                raise UnityCommunicatorStoppedException("Communicator has exited.")
            output = dict(iterate_fields(message.get(UNITY_OUTPUT, EMPTY_BYTES)))
            initialization = UnityRLInitializationOutputProto.FromString(
                output.get(INITIALIZATION, EMPTY_BYTES).tobytes()
            )
            if not self.is_connected:
                return self._answer_handshake(initialization)
            if initialization.communication_version:
                raise RepeatedHandshakeError("Unity has sent a second handshake.")
            self._read_step(initialization.brain_parameters, output.get(RL, EMPTY_BYTES))
            return None
        except (UnityCommunicatorStoppedException, RepeatedHandshakeError):
            raise
        except DECODE_ERRORS as error:
            raise UserError(
                f"Unity sent a message that cannot be read ({error}). Nothing was learned from "
                "it. Fix the game; training can then continue with --resume."
            ) from None

    def encode_actions(self, actions: Mapping[str, ActionInfo]) -> bytes:
        self._actions = actions
        entries = [
            encode_field(KEY, name.encode())
            + encode_field(VALUE, encode_actions(action.env_action))
            for name, action in actions.items()
            if len(action.agent_ids)
        ]
        return self._encode_command(
            b"".join([encode_field(AGENT_ACTIONS, entry) for entry in entries])
        )

    def encode_reset(self) -> bytes:
        self._actions = {}
        return self._encode_command(UnityRLInputProto(command=RESET).SerializeToString())

    def _answer_handshake(self, unity: UnityRLInitializationOutputProto) -> bytes:
        trainer_version = UnityEnvironment.API_VERSION
        version, package = unity.communication_version, unity.package_version
        if not version:
            raise MissingHandshakeError(
                "Unity's first message has no protocol version. A player of an earlier run may "
                "still be using the port: end it, or pass another --base-port."
            )
        if not UnityEnvironment._check_communication_compatibility(
            version, trainer_version, package
        ):
            raise UserError(
                f"The game uses version {version} of ML-Agents' protocol, and the trainer uses "
                f"{trainer_version}. Use Unity and Python packages from the same release."
            )
        UnityEnvironment._warn_csharp_base_capabilities(
            unity.capabilities, package, trainer_version
        )
        self._open_channels(unity.capabilities.trainingAnalytics)
        message, env = UnityMessageProto(), self._options.env_settings
        initialization = message.unity_input.rl_initialization_input
        initialization.seed, initialization.num_areas = env.seed + self.worker_id, env.num_areas
        initialization.communication_version, initialization.package_version = (
            trainer_version,
            mlagents_envs.__version__,
        )
        initialization.capabilities.CopyFrom(UnityEnvironment._get_capabilities_proto())
        self.is_connected = True
        return OK_HEADER + message.SerializeToString()

    def _open_channels(self, supports_analytics: bool) -> None:
        engine, settings = EngineConfigurationChannel(), self._options.engine_settings
        engine.set_configuration(
            EngineConfig(*(getattr(settings, x) for x in EngineConfig._fields))
        )
        channels = [self.parameters, engine, self._stats]
        if self.worker_id > 0 or not self._is_training:
            channels.append(default_analytics := DefaultTrainingAnalyticsSideChannel())
            default_analytics.environment_initialized()
        elif supports_analytics:
            self.analytics = TrainingAnalyticsSideChannel()
            self.analytics.environment_initialized(self._options)
            channels.append(self.analytics)
        self._channels = SideChannelManager(channels)

    def _read_step(self, new_brains: Sequence[Any], output: np.ndarray) -> None:
        agent_lists, side_channel = {}, EMPTY_BYTES
        for number, content in iterate_fields(output):
            if number == AGENT_INFOS:
                entry = dict(iterate_fields(content))
                agent_lists[entry.get(KEY, EMPTY_BYTES).tobytes().decode()] = entry.get(
                    VALUE, EMPTY_BYTES
                )
            elif number == SIDE_CHANNEL_OUT:
                side_channel = content
        for brain in new_brains:
            if agents := parse_agents(agent_lists.get(name := brain.brain_name, EMPTY_BYTES)):
                self._add_behavior(name, behavior_spec_from_proto(brain, agents[0]))
        results = {
            name: reader.read_steps(agent_lists.get(name, EMPTY_BYTES))
            for name, reader in self.readers.items()
        }
        self._channels.process_side_channel_message(side_channel.tobytes())
        stats = self._stats.get_and_reset_stats()
        self.step = EnvironmentStep(results, self.worker_id, self._actions, stats)

    def _add_behavior(self, name: str, spec: BehaviorSpec) -> None:
        expected, actual = map(_describe_spec, (self._behavior_specs.setdefault(name, spec), spec))
        if actual != expected:
            raise UserError(
                f"The behavior {name} has changed during the run. It had {expected}, and now has "
                f"{actual}. Undo the change and pass --resume, or pass a new --run-id. With "
                "--initialize-from, the new run can continue from this one if you only appended "
                "observations or actions."
            )
        self.readers[name] = StepReader(name, spec)
        logger.info(f"Connected new brain: {name}")

    def _encode_command(self, fields: bytes) -> bytes:
        if side_channel := self._channels.generate_side_channel_messages():
            fields += encode_field(SIDE_CHANNEL_IN, side_channel)
        return OK_HEADER + encode_field(UNITY_INPUT, encode_field(RL, fields))


def _describe_spec(spec: BehaviorSpec) -> str:
    shapes = [sensor.shape for sensor in spec.observation_specs]
    continuous_size, branches = spec.action_spec
    return f"sensor shapes {shapes}, {continuous_size} continuous actions and branches {branches}"
