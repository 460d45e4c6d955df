"""`BEHAVIOR/diagnosis.npz`: the state for --resume, and the findings that no chart holds.

It is separate from the checkpoint, so that its loss does not affect training.
"""

import json
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from mlagents_rcgvf.diagnosis.findings import SuspectObservations
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.metrics.summaries import Scalars

FILE_NAME = "diagnosis.npz"


class DiagnosisState(NamedTuple):
    suspects: SuspectObservations
    summaries: dict[int, Scalars]
    trackers: dict[str, dict[str, np.ndarray]]  # By signal.


def write_diagnosis_state(directory: Path, state: DiagnosisState) -> None:
    text = json.dumps([state.suspects._asdict(), list(state.summaries.items())])
    arrays = {
        f"{name}/{key}": x for name, tracker in state.trackers.items() for key, x in tracker.items()
    }

    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, json=np.frombuffer(text.encode(), np.uint8), **arrays)

    write_atomically(directory / FILE_NAME, write)


def read_diagnosis_state(directory: Path) -> DiagnosisState | None:
    path = directory / FILE_NAME
    if not path.exists():
        return None
    try:
        with np.load(path) as file:
            arrays = dict(file)
        suspects, summaries = json.loads(arrays.pop("json").tobytes())
        state = DiagnosisState(SuspectObservations(**suspects), dict(summaries), {})
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile, ZlibError):
        raise UserError(f"{path} is corrupt.") from None
    for key, array in arrays.items():
        name, _, part = key.partition("/")
        state.trackers.setdefault(name, {})[part] = array
    return state
