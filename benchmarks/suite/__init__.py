"""Registers the games of the tuning half: `--env gym:benchmarks.suite:ID-v0`.

`tasks.py` lists the tasks. The package `report` registers the held-out games.
"""

import gymnasium

_MODULES = {
    "tune_games": ("KeyAndDoor", "Causeway", "Orchard"),
    "extra_tune_games": ("Platformer", "Crate", "Maze", "Rally", "Courier"),
    "outside": ("TimedMountainCar", "TimedCartPole", "TimedAcrobot", "WideLake"),
}

for _module, _names in _MODULES.items():
    for _name in _names:
        gymnasium.register(
            f"{_name}-v0",
            f"{__name__}.{_module}:{_name}",
            order_enforce=False,  # Each wrapper adds overhead to every step.
            disable_env_checker=True,
        )
