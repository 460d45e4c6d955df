"""Registers the held-out games: `--env gym:benchmarks.suite.report:ID-v0`.

Do not tune on these games, or read the other modules of this package while tuning.
"""

from typing import Any

import gymnasium

_MODULES = {
    "vehicles": ("Harbor",),
    "platformers": ("Tower", "Cavern"),
    "pushing": ("Dribble", "Ford"),
    "crafting": ("Kitchen", "Smithy"),
    "combat": ("Duel", "Tank"),
    "third_party": ("Cab", "Valley"),
}


def _register_game(name: str, entry_point: str, **arguments: Any) -> None:
    gymnasium.register(
        f"{name}-v0",
        entry_point,
        order_enforce=False,  # Each wrapper adds overhead to every step.
        disable_env_checker=True,
        kwargs=arguments,
    )


for _module, _names in _MODULES.items():
    for _name in _names:
        _register_game(_name, f"{__name__}.{_module}:{_name}")

# The bridge compiles the view only for unwrapped minigrid classes, and derives their success.
_register_game("Vault", "minigrid.envs:UnlockPickupEnv", max_steps=200)
