"""Shortest-path search for the scripted solvers."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

from benchmarks.suite.game import DIRECTIONS
from benchmarks.suite.tiles import TileMap, compute_distances

State = TypeVar("State", bound=Hashable)


class Planner(Generic[State]):
    """Breadth-first search with a cache. `get_next_state` returns None for an excluded action."""

    def __init__(
        self,
        actions: Sequence[Any],
        get_next_state: Callable[[State, Any], State | None],
        is_goal: Callable[[State], bool],
    ):
        self._actions, self._get_next_state, self._is_goal = actions, get_next_state, is_goal
        self._policy: dict[State, Any] = {}

    def get_action(self, state: State) -> Any:
        """Return the first action of a shortest path to a goal, or `actions[0]` if none exists."""
        if state not in self._policy:
            self._policy.update(self._search_path(state))
        return self._policy[state]

    def _search_path(self, start: State) -> dict[State, Any]:
        queue = [start]
        parents: dict[State, tuple[State, Any] | None] = {start: None}
        for state in queue:
            for action in self._actions:
                successor = self._get_next_state(state, action)
                if successor is None or successor in parents:
                    continue
                parents[successor] = state, action
                if self._is_goal(successor):
                    path = {}
                    while edge := parents[successor]:
                        successor, path[edge[0]] = edge
                    return path
                queue.append(successor)
        return dict.fromkeys(queue, self._actions[0])


def find_descent_direction(rows: TileMap, symbol: str, x: int, y: int) -> int:
    """Return the index in DIRECTIONS of the neighbor of (`x`, `y`) nearest to `symbol`."""
    distances = compute_distances(rows, symbol)
    lengths = [distances.get((x + dx, y + dy), len(distances)) for dx, dy in DIRECTIONS]
    return lengths.index(min(lengths))


def find_waypoint(rows: TileMap, symbol: str, x: float, y: float) -> tuple[float, float]:
    """Return the center of the next cell on a shortest path from (`x`, `y`) to `symbol`."""
    dx, dy = DIRECTIONS[find_descent_direction(rows, symbol, int(x), int(y))]
    return int(x) + dx + 0.5, int(y) + dy + 0.5
