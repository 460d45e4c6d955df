"""`BEHAVIOR-best.onnx`. Its score is in its own metadata, so a kill cannot separate them."""

import copy
import itertools
import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError
from mlagents_envs.logging_util import get_logger
from torch import nn

from mlagents_rcgvf.checkpoints.compatibility import is_finite
from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.checkpoints.selection import Score, Selection
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer
from mlagents_rcgvf.trainers.common.policy import SegmentPolicy

SUFFIX = "-best.onnx"
METADATA_KEY = "rcgvf_best"
SECONDS_BETWEEN_EXPORTS = 30

logger = get_logger(__name__)


class Conditions(NamedTuple):
    """Returns can be compared only while these stay the same."""

    lessons: dict[str, int]  # By environment parameter, like the next.
    values: dict[str, str]
    env_args: list[str]
    env_path: str | None


class Snapshot(NamedTuple):
    actor: nn.Module
    step: int


def get_best_model_path(run: Path, behavior: str) -> Path:
    return run / f"{behavior}{SUFFIX}"


def find_best_models(run: Path) -> list[Path]:
    return [path for path in run.glob(f"*{SUFFIX}") if not _belongs_to_other_behavior(path)]


class BestModel:
    """Keeps one behavior's best weights in memory, and exports them periodically."""

    def __init__(self, trainer: ManagedTrainer, directory: RunDirectory, conditions: Conditions):
        self._trainer, self._directory, self._conditions = trainer, directory, conditions
        self._path = get_best_model_path(directory.path, trainer.brain_name)
        self.selection = Selection(self._take_snapshot, self._submit)
        self._unsaved: Snapshot | None = None
        self._exported_at, self._score = -math.inf, Score(-math.inf)
        record = read_best_record(self._path)
        if record and trainer.model_saver.source and self._matches(record["conditions"]):
            self._score = Score(record["return"], record.get("win_rate"))
        else:
            self._archive()

    def start_lesson(self, conditions: Conditions) -> None:
        self.export()
        self._archive()
        self._conditions, self._score = conditions, Score(-math.inf)
        self.selection.restart(reset=False)

    def export_if_due(self) -> None:
        if self._unsaved and time.monotonic() >= self._exported_at + SECONDS_BETWEEN_EXPORTS:
            self.export()

    def export(self) -> None:
        best, self._unsaved = self._unsaved, None
        if best is None or _belongs_to_other_behavior(self._path):
            return
        mean_return, win_rate = self._score
        record = {"step": best.step, "return": mean_return, "win_rate": win_rate}
        text = json.dumps(record | {"conditions": self._conditions._asdict()})

        def write(file: Path) -> None:
            self._trainer.model_saver.export_actor(best.actor, file)
            model = onnx.load_model_from_string(file.read_bytes())
            model.metadata_props.add(key=METADATA_KEY, value=text)
            file.write_bytes(model.SerializeToString())

        with self._directory.writing():
            write_atomically(self._path, write)
        self._exported_at = time.monotonic()
        rounded = round(mean_return, 12) + 0.0  # Drops the tie-breaker and the sign of -0.
        wins = "" if win_rate is None else f", win rate {win_rate:.1%}"
        logger.info(f"Exported {self._path}: step {best.step}{wins}, mean return {rounded:.4g}.")

    def _matches(self, recorded: dict[str, Any]) -> bool:
        """Records of format 2 lack `env_path`, which the run's previous config has."""
        return {
            "env_path": self._directory.previous_env_path
        } | recorded == self._conditions._asdict()

    def _take_snapshot(self) -> Snapshot:
        policy = self._trainer.policy
        actor = policy.current_actor if isinstance(policy, SegmentPolicy) else policy.actor
        return Snapshot(copy.deepcopy(actor), int(self._trainer.get_step))

    def _submit(self, snapshot: Snapshot, score: Score) -> None:
        """Of two models with one score, the later has had more training."""
        if score.is_at_least(self._score) and is_finite(snapshot.actor.state_dict()):
            self._unsaved, self._score = snapshot, score

    def _archive(self) -> None:
        with self._directory.writing():
            archive_best_model(self._path)


def archive_best_model(path: Path) -> None:
    """Move a model that is no longer the current best to the behavior's checkpoint directory."""
    if path in find_best_models(path.parent):
        directory = path.with_name(path.name.removesuffix(SUFFIX))
        directory.mkdir(exist_ok=True)
        names = (directory / f"earlier-best-{number}.onnx" for number in itertools.count(1))
        moved = path.rename(next(name for name in names if not name.exists()))
        logger.info(f"{path} was chosen under other conditions, so it is now {moved}.")


def _belongs_to_other_behavior(path: Path) -> bool:
    """A game may have a behavior whose own name ends in -best."""
    return path.with_suffix("").is_dir()


def read_best_record(path: Path) -> dict[str, Any] | None:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except (OSError, DecodeError):
        return None
    return next((json.loads(p.value) for p in model.metadata_props if p.key == METADATA_KEY), None)
