"""The entry point that `mlagents-learn` calls."""

from functools import cache
from importlib import import_module
from typing import Any

# The modules that patch ML-Agents when it starts. Their order does not matter.
HOOKS = (
    "fixes.config_errors",
    "fixes.demonstrations",
    "fixes.deterministic_flag",
    "fixes.encoder_resolution",
    "hooks.collector",
    "hooks.config",
    "hooks.launch",
    "hooks.messages",
    "hooks.saving",
    "hooks.stop_when",
    "hooks.wins",
)


@cache
def register() -> tuple[dict[str, Any], dict[str, Any]]:
    """Install the hooks once, and return the plugin's trainer classes and settings classes."""
    from mlagents_rcgvf.trainers.registry import TRAINERS

    for module in HOOKS:
        import_module(f"{__name__}.{module}").install()
    return (
        {name: kind.trainer_class for name, kind in TRAINERS.items()},
        {name: kind.settings_class for name, kind in TRAINERS.items()},
    )
