"""The start-up lines that say what a run trains on, and with which signal settings."""

import math
from importlib.metadata import version

from mlagents.trainers.settings import RewardSignalType, RunOptions, TrainerSettings
from mlagents_envs.base_env import ObservationSpec
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.compat import TESTED_VERSION
from mlagents_rcgvf.core.inputs import Inputs, Kind
from mlagents_rcgvf.settings.signals import RCGVFSettings
from mlagents_rcgvf.signals.model import classify_sensor
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer
from rcgvf_envs import catalog

logger = get_logger(__name__)


def trainer_settings(options: RunOptions) -> dict[str, TrainerSettings]:
    defaults = {"default_settings": options.default_settings} if options.default_settings else {}
    return {**defaults, **options.behaviors}


def announce_run(options: RunOptions) -> None:
    if (installed := version("mlagents")) != TESTED_VERSION:
        logger.warning(
            f"mlagents {installed} is untested with mlagents-rcgvf, which has only been run with "
            f"mlagents {TESTED_VERSION}."
        )
    path = options.env_settings.env_path
    if catalog.is_python_environment(path):
        logger.info(
            f"Training on {path}, a Python environment, not Unity. For Unity, pass "
            "--env editor (then press Play) or --env PATH (a build)."
        )
    for behavior, trainer in trainer_settings(options).items():
        for kind, signal in trainer.reward_signals.items():
            if isinstance(signal, RCGVFSettings):
                is_only = RewardSignalType.EXTRINSIC not in trainer.reward_signals
                logger.info(f"{behavior}: {kind.value} {describe_signal(signal, is_only)}")


def describe_signal(s: RCGVFSettings, is_only_signal: bool) -> str:
    line = (
        f"with strength {s.strength:g} (default {type(s)().strength:g}), gamma {s.gamma:g}, "
        f"gvf_gamma {s.gvf_gamma:g}, bonus {s.bonus}, learning_rate {s.learning_rate:g}, "
        f"recurrent {s.recurrent}, episodic {s.episodic}, fade {s.fade}."
    )
    if is_only_signal:
        line += " 'extrinsic' is not listed, so the agent trains on the bonus alone."
    return line


def announce_sensors(trainer: ManagedTrainer) -> None:
    """These are known only once the game has connected."""
    for provider in trainer.mixer.bonus_providers.values():
        signal = provider.signal
        uses = [
            f"'{spec.name}' {describe_sensor(spec, signal.settings.image_size)}"
            if i in signal.model.sensor_indices
            else f"'{spec.name}' not at all, as 'sensors' leaves it out"
            for i, spec in enumerate(trainer.policy.behavior_spec.observation_specs)
        ]
        logger.info(f"{trainer.brain_name}: {provider.kind.value} reads {'; '.join(uses)}.")


def describe_sensor(spec: ObservationSpec, image_size: int) -> str:
    sensor = classify_sensor(spec)
    ((kind, shape),) = Inputs([sensor], image_size, ignore_noise=False).sensors
    if kind is Kind.SET:
        return f"as an unordered list of up to {shape[0]} entities, each of size {shape[1]}"
    if kind is Kind.VECTOR:
        return f"as a vector of size {math.prod(shape)}"
    channels, height, width = sensor.shape
    shrunk = f", shrunk to {shape[2]}x{shape[1]}" if shape != sensor.shape else ""
    return f"as a {channels}-channel image of {width}x{height}{shrunk}"
