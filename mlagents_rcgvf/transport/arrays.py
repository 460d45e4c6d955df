"""Converts between Unity's messages and arrays, with the results of `rpc_utils` but faster."""

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from mlagents_envs import rpc_utils
from mlagents_envs.base_env import (
    ActionTuple,
    BehaviorSpec,
    DecisionSteps,
    TerminalSteps,
)
from mlagents_envs.communicator_objects.agent_action_pb2 import AgentActionProto
from mlagents_envs.communicator_objects.observation_pb2 import NONE
from mlagents_envs.communicator_objects.unity_rl_output_pb2 import UnityRLOutputProto
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from mlagents_rcgvf.transport.finite import require_finite
from mlagents_rcgvf.transport.wire import (
    MESSAGE_INDEX,
    NO_MISMATCH,
    count_agents,
    encode_field,
    unpack_agents,
)

MAX_OBSERVATION_VALUES = 2**26  # Of one agent.
JPEG_HEADER = b"\xff\xd8\xff"


class StepReader:
    """Reads one behavior's agents. Raises ValueError if they do not match its spec."""

    def __init__(self, name: str, spec: BehaviorSpec):
        self._name, self.spec = name, spec
        self._empty_steps = DecisionSteps.empty(spec), TerminalSteps.empty(spec)
        shapes = [sensor.shape for sensor in spec.observation_specs]
        self._starts = [0, *accumulate(map(math.prod, shapes))]
        if self._starts[-1] > MAX_OBSERVATION_VALUES:
            raise ValueError(f"the sensors of {name} have the shapes {shapes}")
        self._offsets = 4 * np.array(self._starts, np.int64)
        self._is_image = np.array([len(shape) == 3 for shape in shapes], bool)
        self._image_sensors = np.flatnonzero(self._is_image).tolist()
        self._branch_starts = [0, *accumulate(spec.action_spec.discrete_branches)]

    def read_steps(self, data: np.ndarray) -> tuple[DecisionSteps, TerminalSteps]:
        """Decode a serialized `ListAgentInfoProto`. NaN and infinity raise a UserError."""
        if not (agent_count := count_agents(data)):
            return self._empty_steps
        sensors, width = self.spec.observation_specs, self._starts[-1]
        # The table's two reward rows follow the observations, so one finiteness check covers both.
        floats = np.zeros(agent_count * (width + MESSAGE_INDEX + 1), np.float32)
        rewards = floats[agent_count * width :].reshape(-1, agent_count)
        table = rewards.view(np.int32)
        masks = np.zeros((agent_count, self._branch_starts[-1]), bool)
        decision_count, mismatch, size = unpack_agents(
            data, self._offsets, self._is_image, table, masks, floats.view(np.uint8)
        )
        if mismatch != NO_MISMATCH:
            name, expected = sensors[mismatch].name, math.prod(sensors[mismatch].shape)
            raise ValueError(f"sensor '{name}': {size} values instead of {expected}")
        obs = [
            floats[agent_count * start : agent_count * end].reshape(agent_count, *sensor.shape)
            for sensor, (start, end) in zip(sensors, pairwise(self._starts))
        ]
        agents = parse_agents(data) if self._image_sensors else ()
        for i in self._image_sensors:
            for image, message_index in zip(obs[i], table[MESSAGE_INDEX].tolist()):
                try:
                    _decompress_image(agents[message_index].observations[i], image)
                except (ValueError, OSError, SyntaxError) as error:  # Pillow raises all three.
                    raise ValueError(f"sensor '{sensors[i].name}': {error}") from None

        def select_fields(rows: slice) -> dict[str, Any]:
            return {
                "obs": [values[rows] for values in obs],
                "reward": rewards[0, rows],
                "group_reward": rewards[1, rows],
                "agent_id": table[2, rows],
                "group_id": table[3, rows].tolist(),
            }

        decisions, terminals = self._empty_steps
        if decision_count:
            branches = [
                masks[:decision_count, start:end] for start, end in pairwise(self._branch_starts)
            ]
            decisions = DecisionSteps(
                action_mask=branches or None, **select_fields(slice(decision_count))
            )
        if decision_count < agent_count:
            rows = slice(decision_count, agent_count)
            terminals = TerminalSteps(interrupted=table[4, rows] != 0, **select_fields(rows))
        if not np.isfinite(floats[: agent_count * (width + 2)]).all():
            require_finite((decisions, terminals), self._name, self.spec)
        return decisions, terminals


def parse_agents(data: np.ndarray) -> Sequence[Any]:
    return UnityRLOutputProto.ListAgentInfoProto.FromString(data.tobytes()).value


def _decompress_image(obs: Any, target: np.ndarray) -> None:
    """Fill `target`, [channels, height, width], if the `ObservationProto` is compressed."""
    if tuple(obs.shape) != target.shape:
        raise ValueError(f"shape {tuple(obs.shape)} instead of {target.shape}")
    if obs.compression_type == NONE:
        return
    images = _decode_images(obs.compressed_data, *target.shape[1:])
    if mapping := obs.compressed_channel_mapping[:]:
        image = rpc_utils._process_images_mapping(images, mapping)
    else:
        image = rpc_utils._process_images_num_channels(images, len(target))
    if len(image) != len(target):
        raise ValueError(f"{len(image)} channels instead of {len(target)}")
    target[:] = image


def _decode_images(data: bytes, height: int, width: int) -> list[np.ndarray]:
    """Decode a JPEG, or Unity's concatenated PNGs with three channels each."""
    images, start = [], 0
    while start >= 0:
        file = io.BytesIO(data[start:])
        image = JpegImageFile(file) if data.startswith(JPEG_HEADER, start) else PngImageFile(file)
        if image.size != (width, height) or image.mode not in ("RGB", "RGBA"):
            actual = f"{image.width} x {image.height} {image.mode}"
            raise ValueError(f"a {actual} image instead of {width} x {height} RGB")
        planes = b"".join(image.tobytes("raw", band) for band in image.mode)
        images.append(np.frombuffer(planes, np.uint8).reshape(-1, height, width) / np.float32(255))
        start = data.find(rpc_utils.PNG_HEADER, start + file.tell())
    return images


def encode_actions(actions: ActionTuple) -> bytes:
    """Return `actions` as a serialized `ListAgentActionProto`."""
    rows = (map(tuple, values.tolist()) for values in (actions.continuous, actions.discrete))
    return b"".join(map(_encode_action, *rows))


@lru_cache(1024)  # Discrete actions recur.
def _encode_action(continuous: tuple[float, ...], discrete: tuple[int, ...]) -> bytes:
    action = AgentActionProto(
        vector_actions_deprecated=continuous + discrete,
        continuous_actions=continuous,
        discrete_actions=discrete,
    )
    return encode_field(1, action.SerializeToString())
