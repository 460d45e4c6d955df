"""protobuf's wire format, for the parts of a message that grow with the number of agents.

protobuf's own parser creates an object for each agent and sensor, which takes longer than the
policy does. Any input is safe to read, and malformed input raises ValueError. The sender must pack
repeated numbers and send each other field once, as every protobuf library does for Unity's schema.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

# A tag is a field's number times 8, plus its wire type.
VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
AGENT = FLOATS = 1 * 8 + BYTES
REWARD, GROUP_REWARD = 7 * 8 + FIXED32, 15 * 8 + FIXED32
DONE, INTERRUPTED, ID, GROUP_ID = 8 * 8, 9 * 8, 10 * 8, 14 * 8
MASK, OBSERVATION = 11 * 8 + BYTES, 13 * 8 + BYTES
COMPRESSION, FLOAT_DATA = 2 * 8, 4 * 8 + BYTES
SCALARS = (REWARD, GROUP_REWARD, ID, GROUP_ID, INTERRUPTED)  # The first rows of the table.
MESSAGE_INDEX = len(SCALARS)  # Its last row: the agent's index in the message.

NO_MISMATCH = -1

# numba compiles a function anew for each constant that it is passed, unless that is cast.
int64: Any = np.int64


def encode_field(number: int, content: bytes) -> bytes:
    """Encode a length-delimited field, which holds bytes, a string or a message."""
    header, size = [number * 8 + BYTES], len(content)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size]) + content


def iterate_fields(data: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the field number and the content of each length-delimited field."""
    offset = 0
    while offset < len(data):
        tag, start, offset = _read_field(data, offset, len(data))
        if tag & 7 == BYTES:
            yield tag >> 3, data[start:offset]


@numba.njit(cache=True)
def _read_varint(data: np.ndarray, offset: int, end: int) -> tuple[int, int]:
    value = 0
    for i in range(min(end - offset, 10)):
        value |= int64(data[offset + i] & 127) << 7 * i
        if data[offset + i] < 128:
            return value, offset + i + 1
    raise ValueError("truncated varint")


@numba.njit(cache=True)
def _read_field(data: np.ndarray, offset: int, end: int) -> tuple[int, int, int]:
    """Return the tag of the field at `offset`, its value or content offset, and its end offset."""
    tag, offset = _read_varint(data, offset, end)
    wire_type = tag & 7
    if tag < 8 or wire_type not in (VARINT, FIXED64, BYTES, FIXED32):
        raise ValueError("invalid field tag")
    size = 4 if wire_type == FIXED32 else 8
    if wire_type in (VARINT, BYTES):
        size, offset = _read_varint(data, offset, end)
        if wire_type == VARINT:
            return tag, size, offset
    if not 0 <= size <= end - offset:
        raise ValueError("truncated field")
    value = offset
    if wire_type == FIXED32:
        value = 0
        for i in range(4):
            value |= int64(data[offset + i]) << 8 * i
    return tag, value, offset + size


@numba.njit(cache=True)
def _find_field(data: np.ndarray, offset: int, end: int, expected_tag: int) -> tuple[int, int]:
    """Return the value and end offset of the first field with `expected_tag`, or zeros."""
    while offset < end:
        tag, value, offset = _read_field(data, offset, end)
        if tag == expected_tag:
            return value, offset
    return 0, 0


@numba.njit(cache=True)
def count_agents(data: np.ndarray) -> int:
    """Return the number of agents in a serialized `ListAgentInfoProto`."""
    offset, count = int64(0), 0
    while offset < len(data):
        tag, _, offset = _read_field(data, offset, len(data))
        count += tag == AGENT
    return count


@numba.njit(cache=True)
def unpack_agents(
    data: np.ndarray,
    offsets: np.ndarray,
    is_image: np.ndarray,
    table: np.ndarray,
    masks: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the last three arguments from a `ListAgentInfoProto`. Agents that ended come last.

    Sensor i has the bytes `offsets[i]:offsets[i + 1]` of an agent's floats. In `values`, all agents
    of one sensor come before the next sensor. Compressed sensors with `is_image` are skipped.
    `table` is int32 [MESSAGE_INDEX + 1, agents], and `masks` is [agents, discrete actions].

    Return the number of agents that request a decision, then NO_MISMATCH or the index of a sensor
    with the wrong size, and that size.
    """
    agent_count, decision_count, row = table.shape[1], 0, 0
    for done in range(2):
        decision_count = row
        end, message_index = int64(0), -1
        while end < len(data):
            tag, offset, end = _read_field(data, end, len(data))
            message_index += tag == AGENT
            if tag != AGENT or (_find_field(data, offset, end, int64(DONE))[0] != 0) != done:
                continue
            sensor = 0
            while offset < end:
                tag, value, offset = _read_field(data, offset, end)
                for i, scalar in enumerate(SCALARS):
                    if tag == scalar:
                        table[i, row] = value
                if tag == MASK and offset - value == masks.shape[1]:
                    for i in range(offset - value):
                        masks[row, i] = data[value + i] != 0
                if tag == MASK - BYTES:
                    raise ValueError("an action mask is not packed")
                if tag != OBSERVATION:
                    continue
                sensor += 1
                if sensor > len(is_image):
                    break
                if is_image[sensor - 1] and _find_field(data, value, offset, int64(COMPRESSION))[0]:
                    continue
                start, stop = _find_field(data, value, offset, int64(FLOAT_DATA))
                start, stop = _find_field(data, start, stop, int64(FLOATS))
                size = offsets[sensor] - offsets[sensor - 1]
                if stop - start != size:
                    return 0, sensor - 1, (stop - start) // 4
                source, target = (
                    data[start:],
                    values[agent_count * offsets[sensor - 1] + row * size :],
                )
                for i in range(size):
                    target[i] = source[i]
            if sensor != len(is_image):
                raise ValueError("the agents of one behavior differ in their number of sensors")
            table[MESSAGE_INDEX, row] = message_index
            row += 1
    return decision_count, NO_MISMATCH, 0
