"""Reads and validates the `.demo` files that Unity's Demonstration Recorder writes.

Unity writes a record before each decision (`Agent.SendInfoToBrain`), and one with `done` set at the
end of an episode (`Agent.NotifyAgentDone`). A record's action and reward are those that *led to*
its observation. Step t therefore takes its observation and action mask from record t, and its
action, reward and done flags from record t + 1. The action and reward of an episode's first record
belong to no step. ML-Agents' `make_demo_buffer` takes the action from record t, one step too early.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.internal.decoder import _DecodeVarint32
from google.protobuf.message import DecodeError
from mlagents.trainers import demo_loader
from mlagents_envs.base_env import ActionSpec, BehaviorSpec
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from mlagents_envs.exception import UnityObservationException
from mlagents_envs.logging_util import get_logger
from mlagents_envs.rpc_utils import behavior_spec_from_proto, steps_from_proto

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.rollouts.segments import Segment

logger = get_logger(__name__)

Record: TypeAlias = AgentInfoActionPairProto
# Raised by protobuf, by `steps_from_proto` (RuntimeError, for NaN) and by Pillow (the last two).
DECODING_ERRORS = (
    DecodeError,
    ValueError,
    IndexError,
    UnityObservationException,
    RuntimeError,
    OSError,
    SyntaxError,
)


@dataclass(kw_only=True)
class Demonstration(Segment):
    """One recorded episode. `done_reached` is False if the recording stopped before it ended."""

    action_mask: np.ndarray  # [T, sum of branch sizes]. True for the actions that were not allowed.


class Recording(NamedTuple):
    path: Path
    records: list[Record]
    episodes: list[Demonstration]


def load_demonstrations(path: str | Path, behavior_spec: BehaviorSpec) -> list[Demonstration]:
    """Return one segment for each episode in the file or directory `path`, in file name order.

    A reward includes the group reward, as it does in training. Continuous actions are as recorded.
    """
    recordings = sorted(read_recordings(path, behavior_spec), key=lambda recording: recording.path)
    return [episode for recording in recordings for episode in recording.episodes]


def read_recordings(path: str | Path, behavior_spec: BehaviorSpec) -> list[Recording]:
    """Return the recordings at `path` that have steps, in ML-Agents' order, and log the others."""
    try:
        files = demo_loader.get_demo_files(str(path))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not read demo_path {Path(path).absolute()}: {str(error).rstrip('.')}. "
            "Set demo_path to a .demo file, or to a directory that contains .demo files."
        ) from None
    recordings = [_read_recording(Path(file), behavior_spec) for file in files]
    empty_paths = sorted(str(recording.path) for recording in recordings if not recording.episodes)
    if len(empty_paths) == len(recordings):
        raise UserError(
            f"There are no steps in {', '.join(empty_paths)}. Record again, and let the agent "
            "make some decisions before you stop the game."
        )
    for empty_path in empty_paths:
        logger.warning(f"Skipping {empty_path}, which has no steps.")
    return [recording for recording in recordings if recording.episodes]


def _read_recording(path: Path, behavior_spec: BehaviorSpec) -> Recording:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Could not read {path}: {error.strerror}.") from None
    try:
        brain_parameters, records = _parse_file(data)
        if records:
            recorded_spec = behavior_spec_from_proto(brain_parameters, records[0].agent_info)
            _check_spec(path, recorded_spec, behavior_spec)
        episodes = [_decode_episode(episode, behavior_spec) for episode in _split_episodes(records)]
    except DECODING_ERRORS as error:
        raise UserError(
            f"{path} is damaged: {str(error).rstrip('.')}. Restore it, record it again, or remove "
            "it from demo_path."
        ) from None
    return Recording(path, records, episodes)


def _parse_file(data: bytes) -> tuple[BrainParametersProto | None, list[Record]]:
    if not data:  # Unity exited before it flushed the file.
        return None, []
    if data.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, which 'git lfs pull' replaces with the data")
    metadata, _ = _parse_message(DemonstrationMetaProto, data, 0)
    if metadata.api_version not in demo_loader.SUPPORTED_DEMONSTRATION_VERSIONS:
        raise ValueError(f"ML-Agents does not support its format version, {metadata.api_version}")
    brain_parameters, offset = _parse_message(BrainParametersProto, data, demo_loader.INITIAL_POS)
    # `DemonstrationWriter.Close` sets number_steps, and appends the metadata without a length.
    # In a file that was never closed, number_steps is 0 and the records extend to the end.
    if metadata.number_steps == 0 and data[offset:] == metadata.SerializeToString():
        return brain_parameters, []
    records: list[Record] = []
    while offset < len(data) and len(records) < (metadata.number_steps or np.inf):
        record, offset = _parse_message(Record, data, offset)
        records.append(record)
    return brain_parameters, records


def _parse_message(message_class: Any, data: bytes, offset: int) -> tuple[Any, int]:
    """Return the length-prefixed message at `offset`, and the offset after it."""
    message = message_class()
    with suppress(IndexError, DecodeError):
        size, start = _DecodeVarint32(data, offset)
        if message.ParseFromString(data[start : start + size]) == size:
            return message, start + size
    raise ValueError(f"truncated or invalid message at offset {offset}")


def _check_spec(path: Path, recorded: BehaviorSpec, expected: BehaviorSpec) -> None:
    """Sensor names are not compared: older recordings have none."""
    for describe in (_describe_sensors, _describe_actions):
        if describe(recorded) != describe(expected):
            raise UserError(
                f"{path} has {describe(recorded)}, but the behavior has {describe(expected)}. "
                "Record it again with the current agent, or remove it from demo_path."
            )


def _describe_sensors(spec: BehaviorSpec) -> str:
    return f"sensors of shapes {[tuple(sensor.shape) for sensor in spec.observation_specs]}"


def _describe_actions(spec: BehaviorSpec) -> str:
    continuous_size, branches = spec.action_spec.continuous_size, spec.action_spec.discrete_branches
    return f"{continuous_size} continuous actions and discrete branches {list(map(int, branches))}"


def _split_episodes(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Yield the records of each episode that has at least one step."""
    start = 0
    for stop, record in enumerate(records, 1):
        if record.agent_info.done or stop == len(records):
            if stop - start > 1:
                yield records[start:stop]
            start = stop


def _decode_episode(records: Sequence[Record], spec: BehaviorSpec) -> Demonstration:
    step_count, last_info = len(records) - 1, records[-1].agent_info
    decisions, terminals = steps_from_proto([record.agent_info for record in records], spec)
    rewards = np.concatenate([s.reward + s.group_reward for s in (decisions, terminals)])
    masks = decisions.action_mask or [np.zeros((step_count, 0), bool)]
    continuous, discrete = _decode_actions(records[1:], spec.action_spec)
    return Demonstration(
        obs=[np.concatenate(arrays) for arrays in zip(decisions.obs, terminals.obs)],
        continuous=continuous,
        discrete=discrete,
        reward=rewards[1:],
        done_reached=last_info.done,
        interrupted=last_info.done and last_info.max_step_reached,
        action_mask=np.concatenate(masks, axis=1)[:step_count],
    )


def _decode_actions(records: Sequence[Record], spec: ActionSpec) -> tuple[np.ndarray, np.ndarray]:
    rows = [
        [*action.continuous_actions, *action.discrete_actions] or action.vector_actions_deprecated
        for action in (record.action_info for record in records)
    ]
    expected_size = spec.continuous_size + spec.discrete_size
    if sizes := set(map(len, rows)) - {expected_size}:
        raise ValueError(f"an action has {min(sizes)} values instead of {expected_size}")
    continuous, discrete = np.split(np.array(rows, np.float32), [spec.continuous_size], axis=1)
    if not np.isfinite(continuous).all():
        raise ValueError("a continuous action is NaN or infinite")
    if not ((discrete >= 0) & (discrete < spec.discrete_branches)).all():
        raise ValueError(f"a discrete action is outside the branch sizes {spec.discrete_branches}")
    return continuous.copy(), discrete.astype(np.int64)
