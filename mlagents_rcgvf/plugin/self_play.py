"""Self-play whose opponents, ratings and schedule survive `--resume`."""

from typing import Any

from mlagents.trainers.ghost.trainer import GhostTrainer

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.trainers.replay.policy import ReplayPolicy

COUNTERS = ("ghost_step", "last_save", "last_swap", "last_team_change")


@checked
class SelfPlayTrainer(GhostTrainer):
    _saved_team: int | None = None  # From a checkpoint, until `restore_learning_team`.

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COUNTERS} | {
            "snapshots": self.policy_snapshots,
            "snapshot_counter": self.snapshot_counter,
            "elos": list(map(float, self.policy_elos)),
            "learning_team": self.controller.get_learning_team,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, saved[name])
        *opponent_elos, elo = saved["elos"]  # `window` may have been edited.
        self.policy_elos = [*(opponent_elos + [elo] * self.window)[: self.window], elo]
        self.policy_snapshots = saved["snapshots"][: self.window]
        self.snapshot_counter = saved["snapshot_counter"] % self.window
        self._saved_team = saved["learning_team"]

    def restore_learning_team(self) -> None:
        """Call once the teams that start together have been added."""
        team, self._saved_team = self._saved_team, None
        while team in self.controller._queue:
            self.controller.change_training_team(self.get_step)

    @override
    def advance(self) -> None:
        super().advance()
        for name, policy in list(self.policies.items()):
            if isinstance(policy, ReplayPolicy):
                team = self._name_to_parsed_behavior_id[name].team_id
                policy.set_learning(team == self.controller.get_learning_team)

    @override
    def _process_trajectory(self, trajectory: Any) -> None:
        if not getattr(trajectory, "is_explorer", False):  # It updates the ELO rating.
            super()._process_trajectory(trajectory)

    @override
    def _save_snapshot(self) -> None:
        if self._saved_team is None or not self.policy_snapshots:  # Resuming must not evict one.
            super()._save_snapshot()
