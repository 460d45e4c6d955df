"""`rcgvf doctor`. Imports are inside the checks, because a failed import is a result to report."""

import difflib
import os
import platform
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.metadata import PackageNotFoundError, entry_points, metadata, requires, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from mlagents_rcgvf.cli.configs import read_config
from mlagents_rcgvf.errors import UserError

RESULTS_DIRECTORY = "results"  # The default of `mlagents-learn`.
REINSTALL_ADVICE = "Run 'pip install .' in a clone of mlagents-rcgvf, with this Python."
TORCH_ADVICE = "Install a torch that is known to work: pip install 'torch==2.8.*'"


def doctor(path: Path | None) -> int:
    if path and path.is_dir():
        from mlagents_rcgvf.cli.diagnose import print_diagnoses

        print_diagnoses(path)
        return 0
    if path and not path.exists():
        raise UserError(_describe_missing_path(path))
    return _check_setup(path)


def _describe_missing_path(path: Path) -> str:
    """Suggest a sibling with a similar name, or the run of that name in the default results."""
    parent = next(parent for parent in path.absolute().parents if parent.is_dir())
    candidates = [*parent.iterdir(), *Path(RESULTS_DIRECTORY).absolute().glob("*")]
    by_name = {candidate.name: candidate for candidate in reversed(candidates)}
    if matches := difflib.get_close_matches(path.name, by_name, n=1):
        match = by_name[matches[0]]
        advice = f"Did you mean {match if path.is_absolute() else os.path.relpath(match)}?"
    else:
        advice = f"Pass a trainer file, or a run's directory such as {RESULTS_DIRECTORY}/RUN_ID."
    return f"{path.absolute()} does not exist. {advice}"


def _check_setup(config: Path | None) -> int:
    checks: list[tuple[str, Callable[[], str], str]] = [
        ("versions", _check_versions, REINSTALL_ADVICE),
        ("plugin", _check_plugin, REINSTALL_ADVICE),
        ("export", _check_export, TORCH_ADVICE),
    ]
    if config:
        checks.append(("config", partial(_check_config, config), "Fix the failures above first."))
    has_failed = False
    for name, check, fix in checks:
        try:
            status, message = "ok", check()
        except UserError as error:
            status, message = "FAIL", str(error)
        except Exception as error:
            status, message = "FAIL", f"{type(error).__name__}: {str(error).rstrip('.')}. {fix}"
        has_failed |= status == "FAIL"
        print(f"{status:5}{name:10}{' '.join(message.split())}", flush=True)
    return int(has_failed)


def _check_versions() -> str:
    python, required = platform.python_version(), metadata("mlagents")["Requires-Python"]
    if python not in SpecifierSet(required or ""):
        raise UserError(
            f"mlagents needs Python {required}, not {python}. Use ./run, or build environment.yml."
        )
    unmet = {}
    for package in ("mlagents-rcgvf", "mlagents", "mlagents-envs"):
        for requirement in map(Requirement, requires(package) or ()):
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
            try:
                installed = version(requirement.name)
                if not requirement.specifier.contains(installed, prereleases=True):
                    unmet[f"{requirement.name}{requirement.specifier}"] = (
                        f"{requirement.name} is {installed}"
                    )
            except PackageNotFoundError:
                unmet[f"{requirement.name}{requirement.specifier}"] = (
                    f"{requirement.name} is missing"
                )
    if unmet:
        pins = " ".join(f'"{pin}"' for pin in unmet)
        raise UserError(f"{', '.join(dict.fromkeys(unmet.values()))}. Run: pip install {pins}")
    packages = ("mlagents-rcgvf", "mlagents", "torch", "numpy")
    return ", ".join([f"Python {python}", *(f"{name} {version(name)}" for name in packages)])


def _check_plugin() -> str:
    from mlagents_rcgvf.compat import require_compatible_version
    from mlagents_rcgvf.plugin import register

    points = entry_points(group="mlagents.trainer_type")
    if not any(point.module == register.__module__ for point in points):
        raise UserError(f"mlagents-learn will not find the plugin. {REINSTALL_ADVICE}")
    trainers, _ = register()
    require_compatible_version()
    return f"registered, with trainer_type {', '.join(trainers)}, and compatible with mlagents"


def _check_export() -> str:
    import numpy as np
    from mlagents.trainers.policy.torch_policy import TorchPolicy
    from mlagents.trainers.settings import NetworkSettings
    from mlagents.trainers.torch_entities.model_serialization import ModelSerializer
    from mlagents.trainers.torch_entities.networks import SimpleActor
    from mlagents_envs.base_env import DecisionSteps

    from mlagents_rcgvf.cli.play.exported import ExportedPolicy
    from rcgvf_envs.lock import Lock

    env, zero = Lock(1, 0, horizon=2), np.zeros(1, np.int32)
    policy = TorchPolicy(0, env.spec, NetworkSettings(hidden_units=8), SimpleActor, {})
    with tempfile.TemporaryDirectory() as directory:
        ModelSerializer(policy).export_policy_model(str(Path(directory, "model")))
        exported = ExportedPolicy(Path(directory, "model.onnx"), env.spec, 0)
    exported.act(DecisionSteps(env.reset(), zero, zero, None, zero, zero))
    return "a model exports to ONNX and runs in onnxruntime"


def _check_config(path: Path) -> str:
    from mlagents_rcgvf.cli import options as checks
    from mlagents_rcgvf.plugin.hooks.announce import trainer_settings
    from mlagents_rcgvf.settings.signals import SignalType
    from mlagents_rcgvf.signals.model import Model
    from mlagents_rcgvf.transport.python_factory import first_lessons
    from rcgvf_envs import catalog

    options = checks.parse_options(read_config(path))
    if not (trainers := trainer_settings(options)):
        raise UserError(f"{path} trains nothing. Add 'behaviors:' or 'default_settings:'.")
    checks.check_environment(options)
    settings = options.env_settings
    # Only a Python environment's sensors are known without starting Unity.
    if catalog.is_python_environment(settings.env_path):
        with closing(checks.make_environment(settings, 1, 0, first_lessons(options))) as env:
            for kind, signal in options.behaviors[env.behavior_name].reward_signals.items():
                if isinstance(kind, SignalType):
                    Model(kind.value, env.spec, signal, 0, "cpu")
    parts = [
        f"{name}: {trainer.trainer_type} with {', '.join(k.value for k in trainer.reward_signals)}"
        for name, trainer in trainers.items()
    ]
    return f"{'; '.join(parts)}; on {settings.env_path or 'the Editor, unless --env is given'}"
