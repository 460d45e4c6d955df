"""Finds the schedules that depend on `max_steps`, and for each the override that disables it.

Behavioral cloning is not among them: it decays over its own `steps`. `even_checkpoints` depends on
`max_steps`, but does not affect training.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

from mlagents.trainers.settings import (
    CompletionCriteriaSettings,
    RunOptions,
    ScheduleType,
    TrainerSettings,
)

from mlagents_rcgvf.cli.configs import Config
from mlagents_rcgvf.cli.options import parse_options
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.plugin.hooks.announce import trainer_settings
from mlagents_rcgvf.settings.signals import RCGVFSettings
from mlagents_rcgvf.settings.trainers import ReplaySettings

# The final values of ML-Agents' linear schedules. A schedule that starts at one is constant.
FINAL_VALUES = {"learning_rate": 1e-10, "beta": 1e-5, "epsilon": 0.1}


def compare_max_steps(
    variant_directory: Path, old: Config, new: Config
) -> tuple[float, dict[str, str]]:
    """Return the old `max_steps` divided by the new, and the schedules that depend on it."""
    old_trainers, options = trainer_settings(parse_options(old)), parse_options(new)
    new_trainers = trainer_settings(options)
    max_steps_pairs = {
        name: (old_trainers[name].max_steps, new_trainers[name].max_steps) for name in new_trainers
    }
    for old_steps, new_steps in max_steps_pairs.values():
        if new_steps < old_steps:
            raise UserError(
                f"{variant_directory} holds runs with max_steps {old_steps}, which can be raised, "
                f"but not lowered to {new_steps}. Use another --out, or delete that directory."
            )
    extended_behaviors = [
        name for name, (old_steps, new_steps) in max_steps_pairs.items() if new_steps > old_steps
    ]
    schedules = dict(_find_curriculum_schedules(options, extended_behaviors))
    for name in extended_behaviors:
        schedules.update(_find_trainer_schedules(new_trainers[name]))
    old_steps, new_steps = map(sum, zip(*max_steps_pairs.values()))
    return old_steps / new_steps, schedules


def _find_trainer_schedules(trainer: TrainerSettings) -> Iterator[tuple[str, str]]:
    values = vars(trainer.hyperparameters)
    for name, final in FINAL_VALUES.items():
        if values.get(f"{name}_schedule") == ScheduleType.LINEAR and values[name] != final:
            yield _describe_override(f"hyperparameters.{name}_schedule", "constant")
    if isinstance(trainer.hyperparameters, ReplaySettings):  # Its exploration does not fade.
        return
    if values.get("noise_correlation"):
        yield _describe_override("hyperparameters.noise_correlation", "0")
    for signal_type, signal in trainer.reward_signals.items():
        if isinstance(signal, RCGVFSettings) and signal.fade and signal.strength:
            yield _describe_override(f"reward_signals.{signal_type.value}.fade", "false")


def _find_curriculum_schedules(
    options: RunOptions, extended_behaviors: Collection[str]
) -> Iterator[tuple[str, str]]:
    for name, parameter in (options.environment_parameters or {}).items():
        for lesson in parameter.curriculum[:-1]:  # The last one never ends.
            criteria = lesson.completion_criteria
            is_listed = criteria.behavior in options.behaviors
            trainer = criteria.behavior if is_listed else "default_settings"
            uses_progress = criteria.measure == CompletionCriteriaSettings.MeasureType.PROGRESS
            if uses_progress and trainer in extended_behaviors:
                yield f"the curriculum of '{name}'", "'measure: reward' in the lessons"


def _describe_override(key: str, value: str) -> tuple[str, str]:
    name = key.removeprefix("hyperparameters.").removeprefix("reward_signals.")
    return name, f"--set {key}={value}"
