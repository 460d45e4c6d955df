"""The tasks of the suite, split by game into a tuning half and a held-out report half."""

import os
from pathlib import Path
from typing import NamedTuple

from benchmarks.suite.report.tasks import REPORT_TASKS


class Task(NamedTuple):
    env: str  # For `--env`.
    args: tuple[str, ...]  # For `--env-args`.
    steps: int  # The training budget, with 32 areas.
    # Labels for grouping results. Training does not read them.
    half: str = ""  # "tune", "report" or "cases".
    game: str = ""
    reward: str = ""
    sensor: str = ""
    actions: str = ""


def _make_tune_task(game: str, module: str, args: str, steps: int, labels: str) -> Task:
    env = f"gym:{module}:{game}-v0" if module else f"gym:{game}-v0"
    return Task(env, tuple(args.split()), steps, "tune", game, *labels.split())


_SUITE, _SMALL = "benchmarks.suite", "benchmarks.tasks"

# fmt: off
TASKS: dict[str, Task] = {
    "cart-pole": _make_tune_task(
        "TimedCartPole", _SUITE, "",
        150_000, "survival positions discrete"),
    "mountain-car": _make_tune_task(
        "TimedMountainCar", _SUITE, "",
        200_000, "penalty positions discrete"),
    "minigrid-doorkey": _make_tune_task(
        "MiniGrid-DoorKey-8x8", "", "max_steps=80",
        200_000, "sparse one_hot discrete"),
    "puck": _make_tune_task(
        "Puck", _SMALL, "",
        200_000, "sparse positions continuous"),
    "arm": _make_tune_task(
        "Arm", _SMALL, "",
        200_000, "sparse positions continuous"),
    "room": _make_tune_task(
        "Room", _SMALL, "noise=16 prize=0.01",
        100_000, "tiny one_hot discrete"),
    "key-rays": _make_tune_task(
        "KeyAndDoor", _SUITE, "reward=exit sensor=rays turns=true",
        200_000, "exit rays discrete"),
    "key-top-down": _make_tune_task(
        "KeyAndDoor", _SUITE, "reward=large sensor=top_down",
        100_000, "large top_down discrete"),
    "key-first-person": _make_tune_task(
        "KeyAndDoor", _SUITE, "reward=survival sensor=first_person turns=true",
        100_000, "survival first_person discrete"),
    "causeway-hazards": _make_tune_task(
        "Causeway", _SUITE, "reward=hazards sensor=place stack=3",
        200_000, "hazards stacked continuous"),
    "causeway-dense": _make_tune_task(
        "Causeway", _SUITE, "reward=dense sensor=rays",
        150_000, "dense rays continuous"),
    "orchard": _make_tune_task(
        "Orchard", _SUITE, "reward=collectables sensor=entities",
        150_000, "collectables entities discrete"),
    "lava-gap": _make_tune_task(
        "MiniGrid-LavaGapS6", "", "",
        150_000, "sparse one_hot discrete"),
    "acrobot": _make_tune_task(
        "TimedAcrobot", _SUITE, "",
        200_000, "penalty positions discrete"),
    "frozen-lake": _make_tune_task(
        "WideLake", _SUITE, "",
        150_000, "sparse one_hot discrete"),
    "platformer-hazards": _make_tune_task(
        "Platformer", _SUITE, "reward=hazards sensor=place stack=3",
        200_000, "hazards stacked discrete"),
    "platformer-pixels": _make_tune_task(
        "Platformer", _SUITE, "reward=collectables sensor=top_down",
        100_000, "collectables top_down discrete"),
    "crate": _make_tune_task(
        "Crate", _SUITE, "reward=tiny sensor=one_hot",
        200_000, "tiny one_hot discrete"),
    "maze": _make_tune_task(
        "Maze", _SUITE, "reward=sparse sensor=first_person",
        100_000, "sparse first_person discrete"),
    "rally-large": _make_tune_task(
        "Rally", _SUITE, "reward=large sensor=rays",
        200_000, "large rays continuous"),
    "rally-dense": _make_tune_task(
        "Rally", _SUITE, "reward=dense sensor=positions",
        150_000, "dense positions continuous"),
    "courier": _make_tune_task(
        "Courier", _SUITE, "reward=exit sensor=entities",
        200_000, "exit entities discrete"),
    "maze-rays": _make_tune_task(
        "Maze", _SUITE, "reward=survival sensor=rays",
        200_000, "survival rays discrete"),
}
# fmt: on

TASKS |= {
    name: Task(
        task.env, task.args, task.steps, "report", task.game, task.reward, task.sensor, task.actions
    )
    for name, task in REPORT_TASKS.items()
}

# Games that are not part of the project, and were tuned on. They run only with `--half cases`.
CASES_DIRECTORY = Path(
    os.environ.get("RCGVF_SHARED", Path(__file__).parents[3] / "shared"), "cases"
)
TASKS |= {
    name: Task(f"gym:{env}-v0", tuple(args.split()), 250_000, "cases")
    for name, env, args in (
        ("keydoor-exit", "keydoor:KeyDoor", "v=d"),
        ("keydoor-hard", "keydoor:KeyDoor", "wide=0 hard=1 accel=0.25 limit=300"),
        ("gap-jumper", "hard_games:Platformer", ""),
        ("craft", "hard_games:Craft", ""),
    )
}
