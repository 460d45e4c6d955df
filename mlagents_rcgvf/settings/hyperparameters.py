"""Decides which hyperparameters carry over from one `trainer_type` to another."""

from collections.abc import Mapping
from typing import Any

import attr
import cattr
from mlagents.plugins import all_trainer_settings
from mlagents.trainers.settings import OnPolicyHyperparamSettings
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.errors import UserError

logger = get_logger(__name__)

# For each trainer of the plugin, the ML-Agents trainer whose hyperparameters it extends, or None.
StockEquivalents = Mapping[str, str | None]


def remove_foreign_keys(
    block: dict, trainer: str, path: str, stock_equivalents: StockEquivalents
) -> dict:
    """Return `block` without the keys that `trainer` ignores. Raise for any other trainer's key.

    An on-policy trainer ignores the keys that a plugin trainer adds to an on-policy stock trainer,
    so that switching between them takes only a change of `trainer_type`.
    """
    result = {}
    for key, value in block.items():
        owners = [name for name in all_trainer_settings if key in _get_fields(name)]
        extensions = [
            owner
            for owner in owners
            if (stock := stock_equivalents.get(owner))
            and key not in _get_fields(stock)
            and _are_on_policy(trainer, owner)
        ]
        if trainer in owners or not owners:
            result[key] = value
        elif extensions:
            _warn_if_set(key, value, trainer, extensions[0])
        else:
            raise UserError(
                f"{path}.{key} belongs to trainer_type {' or '.join(sorted(owners))}, not to "
                f"{trainer}. Delete it, or change trainer_type."
            )
    return result


def merge_defaults(values: dict, trainer: str, path: str, defaults: Mapping) -> dict:
    """Return `values` plus what they inherit from `defaults`, the normalized `default_settings`.

    Nothing is inherited from an unrelated trainer, where a key such as `buffer_size` has another
    meaning.
    """
    if not defaults:
        return values
    source, fields = defaults["trainer_type"], _get_fields(trainer)
    inherited = cattr.unstructure(defaults["hyperparameters"])
    if inherited.keys() <= fields.keys() or _are_on_policy(trainer, source):
        for key in sorted(inherited.keys() - fields.keys()):
            _warn_if_set(key, inherited.pop(key), trainer, source)
        return inherited | values
    unset_keys = [key for key in fields if key in inherited and key not in values]
    if skipped_keys := [key for key in unset_keys if _is_set(key, inherited[key], source)]:
        logger.warning(
            f"{path} does not inherit {', '.join(skipped_keys)} from default_settings, because "
            f"its trainer_type is {trainer}, not {source}."
        )
    return values


def _get_fields(trainer: str) -> dict[str, Any]:
    return attr.fields_dict(all_trainer_settings[trainer])


def _are_on_policy(*trainers: str) -> bool:
    return all(issubclass(all_trainer_settings[t], OnPolicyHyperparamSettings) for t in trainers)


def _is_set(key: str, value: Any, trainer: str) -> bool:
    """Return whether `value` differs from the default. A configuration.yaml lists every key."""
    return value != cattr.unstructure(_get_fields(trainer)[key].default)


def _warn_if_set(key: str, value: Any, trainer: str, owner: str) -> None:
    if _is_set(key, value, owner):
        logger.warning(f"{trainer} ignores {key}, a key of {owner}.")
