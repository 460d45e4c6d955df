"""Reads and writes checkpoints, models and replay buffers.

ML-Agents' saver writes in place, loads half of a checkpoint that does not fit, and saves whatever
weights it then has, NaN included, over the last good ones.
"""

import copy
import io
import os
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import torch
from mlagents.torch_utils import default_device
from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.model_saver.torch_model_saver import DEFAULT_CHECKPOINT_NAME, TorchModelSaver
from mlagents.trainers.optimizer.torch_optimizer import TorchOptimizer
from mlagents.trainers.policy.checkpoint_manager import ModelCheckpointManager
from mlagents.trainers.settings import SerializationSettings
from mlagents.trainers.torch_entities import model_serialization
from mlagents_envs.logging_util import get_logger
from torch import nn
from torch.optim import Optimizer

from mlagents_rcgvf.checkpoints import onnx_export
from mlagents_rcgvf.checkpoints.compatibility import (
    align_deprecated_constants,
    describe_difference,
    is_finite,
    is_optimizer_compatible,
)
from mlagents_rcgvf.checkpoints.growth import grow_network
from mlagents_rcgvf.checkpoints.resume_state import (
    StateAccessor,
    collect_resume_state,
    restore_cloning_schedule,
)
from mlagents_rcgvf.checkpoints.spec_changes import find_spec_changes, serialize_spec
from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.signals.migrations import extract_reward_scale
from mlagents_rcgvf.signals.mixer import REWARD_SCALE_MODULE
from mlagents_rcgvf.signals.model import Model

logger = get_logger(__name__)

SPEC_MODULE = "State:behavior_spec"
# The others, such as reward signals, start afresh when their inputs change.
GROWABLE_MODULES = ("Policy", "Optimizer:critic", "Explorer", "Replay:")


@checked
class Saver(TorchModelSaver):
    """Saves and loads one behavior, and keeps a snapshot of its last finite state in memory."""

    modules: dict[str, Any]

    def __init__(self, trainer: Any, source_run: str | None):
        super().__init__(trainer.trainer_settings, trainer.artifact_path, trainer.load)
        self._trainer, self._directory = trainer, Path(trainer.artifact_path)
        self._source_run = source_run  # From --initialize-from.
        self.source: Path | None = None  # The checkpoint that was loaded.
        self.save_callbacks: list[Callable[[], None]] = []  # They write files beside a checkpoint.

    @property
    def has_resumed(self) -> bool:
        return bool(self.load and self.source)

    @override
    def register(self, module: Any) -> None:
        super().register(module)
        if isinstance(module, TorchOptimizer):
            self._optimizer = module

    @override
    def initialize_or_load(self, policy: Any = None) -> None:
        self.modules |= collect_resume_state(self._trainer, self._optimizer)
        spec = serialize_spec(self.policy.behavior_spec)
        self.modules[SPEC_MODULE] = StateAccessor(lambda: spec, lambda _: None)
        self.source = (
            self._find_resume_source() if self.load else self._find_initialization_source()
        )
        if self.source:
            self._load_checked(self.source)
        if self.source and self.load:
            logger.info(f"Resuming training from step {self._global_step.current_step}.")
            self._relocate_numbered_checkpoints()
            if cloning := self._optimizer.bc_module:
                restore_cloning_schedule(cloning, self._global_step.current_step)
        elif self.source:
            logger.info(f"Initialized from {self.source}. Starting training from step 0.")
            self._global_step.current_step = 0
            for signal in self._select_modules(Model).values():
                signal.restart_schedules()
        self.take_snapshot()

    def save_latest(self) -> None:
        """Save only what --resume needs. An export would advance the random generator."""
        self._directory.mkdir(exist_ok=True)
        write_checkpoint(self._get_state(), self._directory / DEFAULT_CHECKPOINT_NAME)
        self._run_save_callbacks()

    @override
    def save_checkpoint(self, behavior_name: str, step: int) -> tuple[str, list[str]]:
        paths = super().save_checkpoint(behavior_name, step)
        # An earlier entry for this step would take the new files with it when it is cleared out.
        numbered = ModelCheckpointManager.get_checkpoints(behavior_name)
        numbered[:] = [entry for entry in numbered if entry["steps"] != step]
        self._run_save_callbacks()
        return paths

    def export_actor(self, actor: nn.Module, path: Path) -> None:
        """Export a copy of the policy's actor. The random generator is left unchanged."""
        exporter, device = self.exporter, default_device()
        gpus = [device] if device.type == "cuda" else []
        with model_serialization.exporting_to_onnx(), torch.random.fork_rng(gpus):
            onnx_export.export(
                actor,
                exporter.dummy_input,
                str(path),
                opset_version=SerializationSettings.onnx_opset,
                input_names=exporter.input_names,
                output_names=exporter.output_names,
                dynamic_axes=exporter.dynamic_axes,
            )

    def save_replay_buffer(self, buffer: AgentBuffer) -> None:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                buffer.save_to_file(file)

        write_atomically(self._directory / "last_replay_buffer.hdf5", write)

    def is_finite(self) -> bool:
        return is_finite(self._get_state())

    def take_snapshot(self) -> None:
        self.snapshot_step: int = self._global_step.current_step
        self._snapshot = copy.deepcopy(self._get_state())

    def restore_snapshot(self) -> None:
        for name, module in self.modules.items():
            module.load_state_dict(self._snapshot[name])

    @property
    def _global_step(self) -> Any:
        return self.modules["global_step"]

    def _run_save_callbacks(self) -> None:
        for callback in self.save_callbacks:
            callback()

    def _get_state(self) -> dict[str, Any]:
        return {name: module.state_dict() for name, module in self.modules.items()}

    def _select_modules(self, kind: type) -> dict[str, Any]:
        return {name: module for name, module in self.modules.items() if isinstance(module, kind)}

    def _find_resume_source(self) -> Path | None:
        """A configuration.yaml keeps its run's init_path, which must not win over --resume."""
        has_trained = any(self._directory.glob("*.pt")) or Path(f"{self._directory}.onnx").exists()
        return self._directory / DEFAULT_CHECKPOINT_NAME if has_trained else None

    def _find_initialization_source(self) -> Path | None:
        if self._source_run is None:
            return self.initialize_path and Path(self.initialize_path)
        directory = Path(self._source_run, self._directory.name)
        if self.initialize_path is None:
            return directory / DEFAULT_CHECKPOINT_NAME if any(directory.glob("*.pt")) else None
        is_bare_name = not os.path.dirname(self.initialize_path)
        return directory / self.initialize_path if is_bare_name else Path(self.initialize_path)

    def _load_checked(self, path: Path) -> None:
        """A resume needs every network to be compatible. A new run needs only the policy to be."""
        saved = load_checkpoint(path)
        align_deprecated_constants(saved, self.modules)
        if not self.load:
            self._grow_networks(saved, path)
            saved = {name: state for name, state in saved.items() if not _is_resume_state(name)}
        elif reward_scale := extract_reward_scale(saved):
            saved[REWARD_SCALE_MODULE] = reward_scale
        weights = self.modules.keys() - self._select_modules(Optimizer).keys()
        if not all(is_finite(saved.get(name)) for name in weights):
            raise UserError(
                f"{path} holds NaN or infinite weights.{_suggest_older_checkpoint(path)}"
            )
        networks = self._select_compatible_networks(saved, path)
        signals = self._load_custom_modules(saved)  # The last step that may refuse the checkpoint.
        for name, network in networks.items():
            network.load_state_dict(saved[name], strict=False)
        # An optimizer knows its parameters by position, so all of them must be as they were.
        changed = {
            parameter
            for name, network in self._select_modules(nn.Module).items()
            if not _is_resume_state(name)
            if name not in networks or list(saved[name]) != list(network.state_dict())
            for parameter in network.parameters()
        }
        optimizers = {
            name: optimizer
            for name, optimizer in self._select_modules(Optimizer).items()
            if name in saved
            and all(changed.isdisjoint(group["params"]) for group in optimizer.param_groups)
            and is_optimizer_compatible(saved[name], optimizer)
        }
        for name, optimizer in optimizers.items():
            learning_rates = [group["lr"] for group in optimizer.param_groups]
            optimizer.load_state_dict(saved[name])
            for group, learning_rate in zip(optimizer.param_groups, learning_rates):
                group["lr"] = learning_rate  # An edit of the config takes effect.
        loaded = networks | signals | optimizers
        if fresh := [n for n in self.modules if n not in loaded and not _is_resume_state(n)]:
            logger.warning(
                f"{self._directory.name}: {path} has nothing that fits these parts, so they start "
                f"afresh: {', '.join(fresh)}."
            )

    def _grow_networks(self, saved: dict[str, Any], path: Path) -> None:
        """Widen the networks in `saved` for the observations and actions that the game gained."""
        old_spec, new_spec = saved.get(SPEC_MODULE), serialize_spec(self.policy.behavior_spec)
        try:
            changes = old_spec and find_spec_changes(old_spec, new_spec)
        except UserError as error:
            raise UserError(
                f"{path} was saved with other sensors or actions: {error}. A run can be "
                "initialized only after values, sensors, options or branches were appended. "
                "Restore the earlier ones, or start a new run that loads nothing."
            ) from None
        if not changes:
            return
        sizes = self.policy.actor.network_body.observation_encoder.embedding_sizes
        for name, network in self._select_modules(nn.Module).items():
            if name in saved and name.startswith(GROWABLE_MODULES):
                saved[name] = grow_network(saved[name], network, changes, sizes)
        for name in self._select_modules(Optimizer):
            saved.pop(name, None)
        logger.info(
            f"{self._directory.name} has gained {', '.join(changes.descriptions)}. The loaded "
            "policy ignores these at first."
        )

    def _select_compatible_networks(
        self, saved: dict[str, Any], path: Path
    ) -> dict[str, nn.Module]:
        compatible = {}
        for name, network in self._select_modules(nn.Module).items():
            if name not in saved:
                continue
            if not (change := describe_difference(saved[name], network.state_dict())):
                compatible[name] = network
            elif self.load or name == "Policy":
                raise UserError(
                    f"{path} was saved with other network sizes, sensors or actions: in {name}, "
                    f"{change}. Restore the earlier ones, or start a new run that loads nothing."
                )
        return compatible

    def _load_custom_modules(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Each such module must validate its state before it changes anything."""
        loaded = {}
        for name, module in self.modules.items():
            if name in saved and not isinstance(module, nn.Module | Optimizer):
                try:
                    module.load_state_dict(saved[name])
                    loaded[name] = module
                except UserError:
                    if self.load:
                        raise
        return loaded

    def _relocate_numbered_checkpoints(self) -> None:
        """A copy of a run lists the original's files, and would delete those to make room."""

        def relocate(path: str) -> str:
            return str(self._directory / PureWindowsPath(path).name)  # It splits at both / and \.

        for entry in ModelCheckpointManager.get_checkpoints(self._directory.name):
            entry["file_path"] = relocate(entry["file_path"])
            entry["auxillary_file_paths"] = list(map(relocate, entry["auxillary_file_paths"]))


def _is_resume_state(name: str) -> bool:
    """Such a module belongs to one run, and is absent from checkpoints of ML-Agents alone."""
    return name.startswith("State:")


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        cause = error.strerror
    except Exception:  # Damage shows as anything from EOFError to KeyError.
        cause = "it is damaged, or holds more than tensors and plain values"
    else:
        if isinstance(saved, dict) and "Policy" in saved:
            return saved
        cause = "it holds no ML-Agents policy"
    raise UserError(
        f"Could not read the checkpoint {path}: {cause}.{_suggest_older_checkpoint(path)}"
    )


def _suggest_older_checkpoint(path: Path) -> str:
    numbered = list(path.parent.glob("*-[0-9]*.pt"))
    if path.name != DEFAULT_CHECKPOINT_NAME or not numbered:
        return ""
    newest = max(numbered, key=os.path.getmtime)
    return f" Copy a numbered checkpoint over it; the newest is {newest.name}."


def write_checkpoint(modules: Any, path: str | Path) -> None:
    data = io.BytesIO()  # Given a path, torch reports a full disk as an iostream error.
    torch.save(modules, data)
    write_atomically(path, lambda temporary: temporary.write_bytes(data.getbuffer()))
