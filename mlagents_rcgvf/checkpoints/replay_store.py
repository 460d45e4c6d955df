"""Saves a replay buffer incrementally, as immutable files in `BEHAVIOR/replay/`.

Each file holds consecutive segments and is written atomically, so any set of files is a valid
buffer. A file is rewritten only when most of its segments have been evicted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.rollouts.replay_buffer import STORED_EPISODE, ReplayBuffer, ReplaySegment
from mlagents_rcgvf.rollouts.tensors import to_float

DIRECTORY = "replay"
MAX_FILE_BYTES = 32 * 2**20
SCALARS = ("id", "previous_id", "done_reached", "interrupted")
ARRAYS = tuple(field.name for field in fields(ReplaySegment) if field.type is np.ndarray)

logger = get_logger(__name__)


class ReplayStore:
    def __init__(self, behavior_directory: Path):
        self._directory = behavior_directory / DIRECTORY
        self._ids_by_file: dict[Path, list[int]] = {}
        self._next_id = 0  # Of the first unsaved segment.

    def load(self, conditions: str) -> Iterator[ReplaySegment]:
        """Yield the segments that were saved under `conditions`, oldest first."""
        for path in sorted(self._directory.glob("*.npz")):
            try:
                with np.load(path) as file:
                    if file["conditions"] != conditions:
                        continue
                    segments = _unpack_segments(dict(file))
            except (OSError, EOFError, ValueError, KeyError, BadZipFile):
                logger.warning(f"{path} is damaged, so its steps are not replayed.")
                continue
            self._ids_by_file[path] = [segment.id for segment in segments]
            self._next_id = segments[-1].id + 1
            yield from segments

    def save(self, buffer: ReplayBuffer, conditions: str) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        for path, ids in list(self._ids_by_file.items()):
            kept = [buffer.segments[id] for id in ids if id in buffer.segments]
            if not kept:
                del self._ids_by_file[path]
            elif len(kept) < len(ids) / 2:
                self._write_file(path, kept, conditions)
        for path in {*self._directory.glob("*.npz*")} - self._ids_by_file.keys():
            path.unlink()
        new = buffer.index[buffer.index["id"] >= self._next_id]
        file_numbers = new["size"].cumsum() // MAX_FILE_BYTES
        for number in np.unique(file_numbers):
            segments = [buffer.segments[id] for id in new["id"][file_numbers == number].tolist()]
            self._write_file(self._directory / f"{segments[0].id:012}.npz", segments, conditions)
            self._next_id = segments[-1].id + 1

    def _write_file(self, path: Path, segments: Sequence[ReplaySegment], conditions: str) -> None:
        def write(temporary: Path) -> None:
            with temporary.open("wb") as file:
                np.savez(file, conditions=conditions, **_pack_segments(segments))

        write_atomically(path, write)
        self._ids_by_file[path] = [segment.id for segment in segments]


def _pack_segments(segments: Sequence[ReplaySegment]) -> dict[str, Any]:
    """Concatenate each array of the segments, and store where each segment's part ends."""
    packed: dict[str, Any] = {name: [getattr(s, name) for s in segments] for name in SCALARS}
    named_arrays = [
        {name: getattr(segment, name) for name in ARRAYS}
        | {f"obs/{index}": obs for index, obs in enumerate(segment.obs)}
        | {f"records/{name}": record for name, record in segment.records.items()}
        for segment in segments
    ]
    for name in named_arrays[0]:
        parts = [arrays[name] for arrays in named_arrays]
        if name.startswith("obs/") and len({part.dtype for part in parts}) > 1:
            parts = [to_float(torch.from_numpy(part)).numpy() for part in parts]
        packed[name] = np.concatenate(parts)
        packed[f"ends/{name}"] = np.cumsum([len(part) for part in parts])
    return packed


def _unpack_segments(packed: dict[str, Any]) -> list[ReplaySegment]:
    parts: dict[str, Any] = {
        name: np.split(array, packed[f"ends/{name}"][:-1])
        for name, array in packed.items()
        if f"ends/{name}" in packed
    }

    def select_group(prefix: str, index: int) -> dict[str, np.ndarray]:
        names = (name for name in parts if name.startswith(prefix))
        return {name.removeprefix(prefix): parts[name][index].copy() for name in names}

    return [
        ReplaySegment(
            obs=list(select_group("obs/", index).values()),
            records=select_group("records/", index),
            episode=STORED_EPISODE,
            **{name: packed[name][index].item() for name in SCALARS},
            **{name: parts[name][index].copy() for name in ARRAYS},
        )
        for index in range(len(packed["id"]))
    ]
