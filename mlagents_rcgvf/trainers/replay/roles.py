"""Decides which episodes the explorer takes part in, and from which step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

LENGTH_SMOOTHING = 0.05


@dataclass
class Role:
    is_explorer: bool
    takeover_step: int  # Until then the actor plays, which takes the explorer to where it ends up.
    group: tuple[int, int] | None
    step_count: int = 0


class RoleTable:
    def __init__(self, explorer_share: float, seed: int):
        self.explorer_share = explorer_share
        self.roles: dict[str, Role] = {}  # By global agent id, for the running episodes.
        self._rng = np.random.default_rng(seed)
        self._mean_length = 0.0  # Of the actor's episodes.

    def advance(
        self, agent_ids: Sequence[str], groups: Sequence[int], worker_id: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each agent, whether it is in an explorer episode and whether that acts."""
        flags = []
        for agent_id, group in zip(agent_ids, groups):
            if (role := self.roles.get(agent_id)) is None:
                role = self._draw_role((worker_id, int(group)) if group else None)
                self.roles[agent_id] = role
            flags.append((role.is_explorer, role.step_count >= role.takeover_step))
            role.step_count += 1
        is_explorer, has_taken_over = np.array(flags).T
        return is_explorer, is_explorer & has_taken_over

    def end_episodes(self, agent_ids: Iterable[str]) -> None:
        for agent_id in agent_ids:
            if (role := self.roles.pop(agent_id, None)) and not role.is_explorer:
                self._mean_length += LENGTH_SMOOTHING * (role.step_count - self._mean_length)

    def state_dict(self) -> dict[str, float]:
        return {"mean_length": self._mean_length}

    def load_state_dict(self, saved: dict[str, float]) -> None:
        self._mean_length = saved["mean_length"]

    def _draw_role(self, group: tuple[int, int] | None) -> Role:
        """An agent that joins a group takes the role of its teammates."""
        teammate = (
            next((r for r in self.roles.values() if r.group == group), None) if group else None
        )
        if teammate:
            return Role(
                teammate.is_explorer, teammate.takeover_step - teammate.step_count + 1, group
            )
        is_explorer = self._rng.random() < self.explorer_share
        takeover_step = int(self._mean_length * self._rng.random() ** 2)
        return Role(is_explorer, takeover_step, group)
