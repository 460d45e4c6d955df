"""Validates and normalizes a config by walking it along the types of the settings classes."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Any, Union, get_args, get_origin

import attr
from mlagents.plugins import all_trainer_settings
from mlagents.trainers import settings
from mlagents.trainers.exception import TrainerConfigError
from mlagents.trainers.settings import (
    EnvironmentParameterSettings,
    NetworkSettings,
    ParameterRandomizationSettings,
    ParameterRandomizationType,
    RewardSignalType,
    RunOptions,
    TrainerSettings,
    strict_to_cls,
)

from mlagents_rcgvf.errors import UserError, find_closest_match
from mlagents_rcgvf.settings import hyperparameters, migrations
from mlagents_rcgvf.settings.config_file import check_mapping
from mlagents_rcgvf.settings.fields import InvalidValueError, describe_invalid_choice
from mlagents_rcgvf.settings.signals import SETTINGS, PredictorNetwork, RCGVFSettings, SignalType
from mlagents_rcgvf.settings.stopping import StoppableTrainerSettings

# ML-Agents ignores unknown keys in these blocks, so working configs contain some.
LENIENT_CLASSES = (
    settings.BehavioralCloningSettings,
    settings.CompletionCriteriaSettings,
    NetworkSettings,
    NetworkSettings.MemorySettings,
    settings.SelfPlaySettings,
    settings.TorchSettings,
)
SIGNAL_CLASSES: dict[str, type] = {
    **{signal.value: settings_class for signal, settings_class in SETTINGS.items()},
    **{signal.value: signal.to_settings() for signal in RewardSignalType},
}
SCALAR_DESCRIPTIONS = {
    bool: "true or false, without quotes",
    int: "an integer, in plain digits",
    float: "a number",
    str: "text",
}


def parse_signal(signal: SignalType, block: Any) -> RCGVFSettings:
    normalized = ConfigWalker({}).visit_signal(block, SETTINGS[signal], signal.value, None)
    return strict_to_cls(normalized, SETTINGS[signal])


def check_sections(config: Mapping) -> None:
    for key in config:
        if key not in attr.fields_dict(RunOptions):
            raise UserError(_describe_unknown_key(key, RunOptions, str(key)))


class ConfigWalker:
    """Each `visit_` method returns a normalized copy of a node, or raises `UserError`.

    ML-Agents can parse the copy: a block without a value is {}, and a field of `fields.py` has its
    converted value. `path` is the node's dotted path, for messages. `inherited` is the normalized
    node at the same position in `default_settings`, if there is one.
    """

    def __init__(self, stock_equivalents: hyperparameters.StockEquivalents):
        self._stock_equivalents = stock_equivalents
        self.warnings: list[str] = []  # One for each key that ML-Agents ignores.

    def visit_config(self, config: Mapping) -> dict:
        sections = dict(config)
        defaults, behaviors = sections.pop("default_settings", None), sections.pop("behaviors", {})
        result = self._visit_entries(sections, RunOptions, "")
        if defaults is not None:
            defaults = self._visit_trainer(defaults, "default_settings", {})
        behaviors = {
            name: self._visit_trainer(block, f"behaviors.{name}", defaults or {})
            for name, block in check_mapping(behaviors, "behaviors").items()
        }
        return {**result, "default_settings": defaults, "behaviors": behaviors}

    def _visit_trainer(self, block: Any, path: str, inherited: Mapping) -> dict:
        block = _copy_block(block, path)
        trainer = block.pop("trainer_type", inherited.get("trainer_type", "ppo"))
        _check_choice(trainer, list(all_trainer_settings), f"{path}.trainer_type")
        result = {"trainer_type": trainer}
        # This is an instance, so ML-Agents does not merge another trainer's keys into it.
        result["hyperparameters"] = self._visit_hyperparameters(
            block.pop("hyperparameters", None), trainer, f"{path}.hyperparameters", inherited
        )
        if "max_steps" in block:  # The only integer that ML-Agents accepts in the form 5e5.
            result["max_steps"] = self._visit(block.pop("max_steps"), float, f"{path}.max_steps")
        if "framework" in block:  # ML-Agents warns that it is deprecated.
            result["framework"] = block.pop("framework")
        result |= self._visit_entries(block, StoppableTrainerSettings, path, inherited)
        network = _merge(inherited.get("network_settings"), result.get("network_settings", {}))
        with _prefix_errors(f"{path}.network_settings", NetworkSettings):
            TrainerSettings(  # Its validator compares sequence_length with batch_size.
                trainer_type=trainer,
                hyperparameters=result["hyperparameters"],
                network_settings=strict_to_cls(network, NetworkSettings),
            )
        return result

    def _visit_hyperparameters(self, block: Any, trainer: str, path: str, defaults: Mapping) -> Any:
        settings_class = all_trainer_settings[trainer]
        block = hyperparameters.remove_foreign_keys(
            _copy_block(block, path), trainer, path, self._stock_equivalents
        )
        values = self._visit_entries(block, settings_class, path)
        values = hyperparameters.merge_defaults(values, trainer, path, defaults)
        settings.check_hyperparam_schedules(values, self._stock_equivalents.get(trainer) or trainer)
        with _prefix_errors(path, settings_class):
            return strict_to_cls(values, settings_class)

    def _visit_signals(self, blocks: Any, path: str, inherited: Mapping) -> dict:
        result = {}
        for name, block in check_mapping(blocks, path).items():
            if name not in SIGNAL_CLASSES:
                suggestion = find_closest_match(name, SIGNAL_CLASSES)
                raise UserError(f"{path}.{name} is not a signal. Did you mean '{suggestion}'?")
            result[name] = self.visit_signal(
                block, SIGNAL_CLASSES[name], f"{path}.{name}", inherited.get(name)
            )
        return result

    def visit_signal(self, block: Any, settings_class: type, path: str, inherited: Any) -> dict:
        if issubclass(settings_class, RCGVFSettings):
            block = migrations.migrate_signal(_copy_block(block, path))
            # As in ML-Agents' own signals, encoding_size is an older name of hidden_units.
            if (size := block.pop("encoding_size", None)) is not None:
                field = attr.fields(PredictorNetwork).hidden_units
                size = self._visit_field(size, field, f"{path}.encoding_size", None)
                network = _copy_block(block.get("network_settings"), f"{path}.network_settings")
                block["network_settings"] = {"hidden_units": size, **network}
        return self._visit_block(block, settings_class, path, inherited)

    def _visit_block(
        self, block: Any, settings_class: type, path: str, inherited: Any = None
    ) -> dict:
        """Visit the entries, then run the class's cross-field checks."""
        result = self._visit_entries(_copy_block(block, path), settings_class, path, inherited)
        merged = _merge(inherited, result)
        for field in attr.fields(settings_class):
            if field.default is attr.NOTHING and field.name not in merged:
                raise UserError(f"{path} needs '{field.name}'.")
        with _prefix_errors(path, settings_class):
            strict_to_cls(merged, settings_class)
        return result

    def _visit_entries(
        self, block: Mapping, settings_class: type, path: str, inherited: Any = None
    ) -> dict:
        fields, result = attr.fields_dict(settings_class), {}
        for key, value in block.items():
            key_path = f"{path}.{key}".lstrip(".")
            if key in fields:
                inherited_value = (inherited or {}).get(key)
                result[key] = self._visit_field(value, fields[key], key_path, inherited_value)
            elif settings_class in LENIENT_CLASSES:
                suggestion = _suggest_key(key, settings_class)
                self.warnings.append(
                    f"{key_path} is not a setting, and ML-Agents ignores it. {suggestion}"
                )
            else:
                raise UserError(_describe_unknown_key(key, settings_class, key_path))
        return result

    def _visit_field(self, value: Any, field: Any, path: str, inherited: Any) -> Any:
        if field.converter is None:
            return self._visit(value, field.type, path, inherited)
        try:
            return field.converter(value)
        except InvalidValueError as error:
            raise UserError(f"{path} {error}") from None

    def _visit(self, value: Any, value_type: Any, path: str, inherited: Any = None) -> Any:
        origin, arguments = get_origin(value_type), get_args(value_type)
        if origin is Union and arguments[1:] == (type(None),):
            return None if value is None else self._visit(value, arguments[0], path, inherited)
        if origin is dict and arguments[0] is RewardSignalType:
            return self._visit_signals(value, path, inherited or {})
        if origin is dict:
            items = check_mapping(value, path).items()
            return {key: self._visit(item, arguments[1], f"{path}.{key}") for key, item in items}
        if origin in (list, tuple):
            if not isinstance(value, list | tuple):
                raise UserError(f"{path} must be a list, such as [a, b], not {_format(value)}.")
            return [self._visit(item, arguments[0], f"{path}[{i}]") for i, item in enumerate(value)]
        if value_type is EnvironmentParameterSettings:
            return self._visit_parameter(value, path)
        if value_type is ParameterRandomizationSettings:
            return self._visit_sampler(value, path)
        if attr.has(value_type):
            return self._visit_block(value, value_type, path, inherited)
        if isinstance(value_type, type) and issubclass(value_type, Enum):
            _check_choice(value, [member.value for member in value_type], path)
        elif value_type in SCALAR_DESCRIPTIONS and not _converts_losslessly(value, value_type):
            expected = SCALAR_DESCRIPTIONS[value_type]
            raise UserError(f"{path} must be {expected}, not {_format(value)}.")
        return value

    def _visit_parameter(self, block: Any, path: str) -> Any:
        if not (isinstance(block, Mapping) and "curriculum" in block):
            return self._visit_sampler(block, path)
        if not block["curriculum"]:
            raise UserError(f"{path}.curriculum has no lessons.")
        return self._visit_block(block, EnvironmentParameterSettings, path)

    def _visit_sampler(self, block: Any, path: str) -> Any:
        if isinstance(block, int | float):
            return block
        if not isinstance(block, Mapping):
            raise UserError(
                f"{path} must be a number such as 0.001, without quotes, or a sampler, "
                f"not {_format(block)}."
            )
        for key in ("sampler_type", "sampler_parameters"):
            if key not in block:
                raise UserError(f"{path} needs '{key}'.")
        name = self._visit(
            block["sampler_type"], ParameterRandomizationType, f"{path}.sampler_type"
        )
        parameters = self._visit_block(
            block["sampler_parameters"],
            ParameterRandomizationType(name).to_settings(),
            f"{path}.sampler_parameters",
        )
        return {"sampler_type": name, "sampler_parameters": parameters}


def _copy_block(block: Any, path: str) -> dict:
    return {} if block is None else dict(check_mapping(block, path))


def _merge(inherited: Mapping | None, block: Mapping) -> dict:
    merged = copy.deepcopy(dict(inherited or {}))
    settings.deep_update_dict(merged, block)
    return merged


@contextmanager
def _prefix_errors(path: str, settings_class: type) -> Iterator[None]:
    """Prefix a validator's message with `path`. The message may start with a field's name."""
    try:
        yield
    except (TypeError, ValueError, TrainerConfigError) as error:
        starts_with_key = str(error).partition(" ")[0] in attr.fields_dict(settings_class)
        raise UserError(f"{path}{'.' if starts_with_key else ': '}{error}") from None


def _describe_unknown_key(key: Any, settings_class: type, path: str) -> str:
    if fix := migrations.REMOVED_KEYS.get(key):
        return f"{path} no longer exists. {fix}"
    return f"{path} is not a setting. {_suggest_key(key, settings_class)}"


def _suggest_key(key: Any, settings_class: type) -> str:
    paths = _collect_key_paths(settings_class)
    return f"Did you mean '{paths[find_closest_match(key, paths)]}'?"


def _collect_key_paths(settings_class: type) -> dict[str, str]:
    """Map each key, nested ones too, to its relative path. A direct key has priority."""
    fields = attr.fields_dict(settings_class)
    paths: dict[str, str] = {}
    for key, field in fields.items():
        if attr.has(field.type):  # type: ignore[arg-type]
            nested_paths = _collect_key_paths(field.type)
            paths |= {name: f"{key}.{path}" for name, path in nested_paths.items()}
    return paths | {key: key for key in fields}


def _check_choice(value: Any, choices: list[str], path: str) -> None:
    if value not in choices:
        raise UserError(f"{path} {describe_invalid_choice(value, choices)}")


def _converts_losslessly(value: Any, scalar_type: type) -> bool:
    """Return whether `scalar_type(value)`, which ML-Agents calls, preserves the meaning."""
    if scalar_type is bool:
        return value in (True, False) or str(value).lower() == "true"
    if scalar_type is str:
        return not isinstance(value, Mapping | list | None)
    try:
        number = scalar_type(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return not isinstance(value, bool) and math.isclose(number, float(value), rel_tol=0)


def _format(value: Any) -> str:
    return "empty" if value is None else repr(value)
