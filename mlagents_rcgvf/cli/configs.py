"""Edits and compares configs as plain dictionaries, before ML-Agents parses them."""

from typing import Any

from mlagents_rcgvf.settings.config_file import Config as Config
from mlagents_rcgvf.settings.config_file import check_mapping
from mlagents_rcgvf.settings.config_file import read_config as read_config


def copy_config(value: Any) -> Any:
    """Return a deep copy. Unlike `copy.deepcopy`, it duplicates blocks that YAML aliases share."""
    if isinstance(value, dict):
        return {key: copy_config(item) for key, item in value.items()}
    return [copy_config(item) for item in value] if isinstance(value, list) else value


def ensure_block(parent: Config, *path: str) -> Config:
    """Return the mapping at `path`, after creating each level that is absent or None."""
    for key in path:
        if parent.get(key) is None:
            parent[key] = {}
        parent = check_mapping(parent[key], repr(key))
    return parent


def get_trainer_blocks(config: Config) -> list[Config]:
    """Return `default_settings`, if it is set, followed by the block of each behavior."""
    defaults = [ensure_block(config, "default_settings")] if config.get("default_settings") else []
    behaviors = ensure_block(config, "behaviors") if config.get("behaviors") else {}
    return defaults + [ensure_block(behaviors, name) for name in behaviors]


def choose_environment(
    config: Config, env: str | None, env_args: list[str] | None, num_areas: int | None
) -> None:
    """Write each argument that is not None to `env_settings`."""
    arguments = {"env_path": env, "env_args": env_args, "num_areas": num_areas}
    overrides = {key: value for key, value in arguments.items() if value is not None}
    ensure_block(config, "env_settings").update(overrides)


def describe_differences(old: Any, new: Any, path: str = "") -> list[str]:
    """Return one line for each leaf whose value differs between `old` and `new`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{path} was {old} and is now {new}"]
    return [
        line
        for key in {**old, **new}
        for line in describe_differences(
            old.get(key, "absent"), new.get(key, "absent"), f"{path}.{key}".lstrip(".")
        )
    ]
