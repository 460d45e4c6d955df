"""The hooks into ML-Agents' saving. They apply to every run, and change no training result."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mlagents.trainers.model_saver import torch_model_saver
from mlagents.trainers.model_saver.torch_model_saver import TorchModelSaver
from mlagents.trainers.torch_entities import model_serialization
from mlagents.trainers.trainer.off_policy_trainer import OffPolicyTrainer
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType

from mlagents_rcgvf.checkpoints import onnx_export
from mlagents_rcgvf.checkpoints.best_model import (
    archive_best_model,
    get_best_model_path,
    read_best_record,
)
from mlagents_rcgvf.checkpoints.saver import Saver, write_checkpoint
from mlagents_rcgvf.compat import Patched, wrap
from mlagents_rcgvf.diagnosis.state import FILE_NAME as DIAGNOSIS_FILE
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.settings.signals import SignalType
from mlagents_rcgvf.signals.provider import get_bonus_column


def install() -> None:
    torch_model_saver.torch = Patched(torch, save=write_checkpoint)
    torch_model_saver.shutil = Patched(shutil, copyfile=_copy_file)
    model_serialization.torch = Patched(torch, onnx=Patched(torch.onnx, export=_export_model))
    wrap(TorchModelSaver, "save_checkpoint", "self behavior_name step", _save_checkpoint)
    wrap(OffPolicyTrainer, "load_replay_buffer", "self", _load_replay_buffer)


def _copy_file(source: str, path: str) -> None:
    write_atomically(path, lambda temporary: shutil.copyfile(source, temporary))


def _export_model(model: Any, inputs: Any, path: str, **options: Any) -> None:
    write_atomically(path, lambda file: onnx_export.export(model, inputs, str(file), **options))


def _save_checkpoint(original: Callable, saver: TorchModelSaver, *args: Any) -> Any:
    """A run without the plugin may replace or continue one with it, and outdate its files."""
    if not isinstance(saver, Saver):
        directory = Path(saver.model_path)
        (directory / DIAGNOSIS_FILE).unlink(missing_ok=True)
        best_model = get_best_model_path(directory.parent, directory.name)
        if record := read_best_record(best_model):
            lessons = record["conditions"]["lessons"].items()
            get_state = GlobalTrainingStatus.get_parameter_state
            if not saver.load or any(get_state(k, StatusType.LESSON_NUM) != n for k, n in lessons):
                archive_best_model(best_model)
    return original(saver, *args)


def _load_replay_buffer(original: Callable, trainer: OffPolicyTrainer) -> None:
    """Add or drop each signal's column. SAC does not check that the saved columns are in use."""
    original(trainer)
    buffer = trainer.update_buffer
    for kind in SignalType:
        column = get_bonus_column(kind)
        if kind not in trainer.trainer_settings.reward_signals:
            if column in buffer:
                del buffer[column]
        elif column not in buffer:
            buffer[column].set(np.zeros(buffer.num_experiences, np.float32))
