"""The table of held-out tasks, and access to their scripted solvers."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import gymnasium

BUDGET = 250_000


class ReportTask(NamedTuple):
    env: str  # For `--env`.
    args: tuple[str, ...]  # For `--env-args`.
    steps: int  # The training budget, with 32 areas.
    game: str  # The Gymnasium id without its version.
    genre: str
    reward: str  # "sparse", "penalty" (per step or action), "distractor" or "dense".
    sensor: str
    actions: str  # "discrete", "branched", "continuous" or "hybrid".
    has_death_penalty: bool
    is_third_party: bool

    @property
    def is_dense(self) -> bool:
        return self.reward == "dense"

    @property
    def has_distractor(self) -> bool:
        """Whether a small early reward competes with the success reward."""
        return self.reward == "distractor"


def _make_task(
    game: str, labels: str, has_death_penalty: bool = False, is_third_party: bool = False
) -> ReportTask:
    env = f"gym:{__package__}:{game}-v0"
    genre, reward, sensor, actions = labels.split()
    return ReportTask(
        env, (), BUDGET, game, genre, reward, sensor, actions, has_death_penalty, is_third_party
    )


REPORT_TASKS: dict[str, ReportTask] = {
    "harbor": _make_task("Harbor", "vehicles dense rays continuous", has_death_penalty=True),
    "tower": _make_task("Tower", "platformers distractor positions branched"),
    "cavern": _make_task("Cavern", "platformers sparse camera branched", has_death_penalty=True),
    "dribble": _make_task("Dribble", "pushing dense positions continuous"),
    "ford": _make_task("Ford", "pushing penalty camera discrete"),
    "kitchen": _make_task("Kitchen", "crafting distractor positions discrete"),
    "smithy": _make_task("Smithy", "crafting distractor positions hybrid"),
    "duel": _make_task("Duel", "combat distractor entities branched", has_death_penalty=True),
    "tank": _make_task("Tank", "combat sparse rays branched", has_death_penalty=True),
    "cab": _make_task("Cab", "vehicles penalty one_hot discrete", is_third_party=True),
    "valley": _make_task("Valley", "vehicles penalty positions continuous", is_third_party=True),
    "vault": _make_task("Vault", "puzzles sparse one_hot discrete", is_third_party=True),
}


def get_solver(name: str) -> Callable[[gymnasium.Env], Any]:
    """Return the closed-loop solver of the task `name`.

    The solver takes the Gymnasium environment, wrapped or not, and returns an element of its action
    space. It depends on the current state only, so any of its actions may be replaced.
    """
    task = REPORT_TASKS[name]
    module = import_module(f"{__package__}.{'third_party' if task.is_third_party else task.genre}")
    solve_game = getattr(module, f"solve_{name}")
    return lambda env: solve_game(env.unwrapped)
