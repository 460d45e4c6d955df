"""The environment manager for Unity, which runs in the trainer's own process.

A player gets its next actions before the trainer processes its last step, so the game runs while
experience is stored and learned from.
"""

import datetime
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlagents.trainers.env_manager import EnvironmentStep, EnvManager
from mlagents.trainers.settings import RunOptions, TrainerSettings
from mlagents.trainers.subprocess_env_manager import SubprocessEnvManager
from mlagents_envs.base_env import BehaviorSpec, TerminalSteps
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.transport.parameters import apply_samplers
from mlagents_rcgvf.transport.player import EditorRestartedError, EditorStoppedError, Player
from mlagents_rcgvf.transport.pool import PlayerError, PlayerPool

logger = get_logger(__name__)


@checked
class UnityManager(SubprocessEnvManager):
    """It has no subprocesses. It inherits only the restart limits and `_take_step`."""

    def __init__(self, options: RunOptions, log_directory: Path | None):
        EnvManager.__init__(self)
        player_count = options.env_settings.num_envs
        self.run_options, self.env_parameters = options, None
        self.recent_restart_timestamps: list[list] = [[] for _ in range(player_count)]
        self.restart_counts = [0] * player_count
        self.on_editor_stop: Callable[[], object] = lambda: None
        # Called when a player's running episodes are lost. It must call `reset`.
        self.on_episodes_lost: Callable[[], object] = lambda: self.reset(self.env_parameters)
        self._players = PlayerPool(options, log_directory, is_training=True)
        if options.env_settings.env_path is None:
            logger.info(
                f"Listening on port {UnityEnvironment.DEFAULT_EDITOR_PORT}. "
                "Start training by pressing the Play button in the Unity Editor."
            )

    @property
    @override
    def training_behaviors(self) -> dict[str, BehaviorSpec]:
        return self._players.behavior_specs

    @override
    def set_env_parameters(self, config: Any = None) -> None:
        self.env_parameters = config
        for player in self._players:
            apply_samplers(config or {}, player.protocol.parameters)

    @override
    def on_training_started(self, behavior_name: str, trainer_settings: TrainerSettings) -> None:
        if analytics := self._players[0].protocol.analytics:
            analytics.training_started(behavior_name, trainer_settings)

    @override
    def process_steps(self, new_step_infos: list[EnvironmentStep]) -> int:
        step_count = super().process_steps(new_step_infos)
        if not self.first_step_infos:  # Those of a reset must be processed before the next actions.
            self._queue_steps()
        return step_count

    @override
    def close(self) -> None:
        self._players.close()

    @override
    def _step(self) -> list[EnvironmentStep]:
        self._queue_steps()
        try:
            player = self._players.wait_for_step()
        except PlayerError as error:
            self._recover_player(error)
        else:
            # Processing a step creates a new behavior's policy, and clears an ended agent's state.
            steps = player.protocol.step.current_all_step_result
            if all(self._can_act_early(name, terminals) for name, (_, terminals) in steps.items()):
                self._send_actions(player)
            return [player.protocol.step]
        self.on_episodes_lost()
        return []

    @override
    def _queue_steps(self) -> None:
        for player in self._players:
            if not player.is_waiting:
                self._send_actions(player)

    @override
    def _reset_env(self, config: Any = None) -> list[EnvironmentStep]:
        while True:
            self._wait_for_players(can_restart_builds=True)
            self.set_env_parameters(config)
            for player in self._players:
                player.send_message(player.protocol.encode_reset())
            if self._wait_for_players(can_restart_builds=False):
                return [player.protocol.step for player in self._players]

    def _can_act_early(self, behavior: str, terminals: TerminalSteps) -> bool:
        if (policy := self.policies.get(behavior)) is None:
            return False
        return not len(terminals) or not getattr(policy, "has_episode_state", policy.use_recurrent)

    def _send_actions(self, player: Player) -> None:
        player.send_message(player.protocol.encode_actions(self._take_step(player.protocol.step)))

    def _wait_for_players(self, can_restart_builds: bool) -> bool:
        """Wait for a step from every player. Return False if one started a new session first."""
        is_uninterrupted = True
        while any(player.is_waiting for player in self._players):
            try:
                self._players.wait_for_step()
            except PlayerError as error:
                # A build that never sent an agent would only fail again.
                self._recover_player(
                    error, can_restart_builds and bool(error.player.protocol.readers)
                )
                is_uninterrupted = False
        return is_uninterrupted

    def _recover_player(self, error: PlayerError, can_restart: bool = True) -> None:
        worker_id, cause = error.player.worker_id, error.cause
        if isinstance(cause, EditorStoppedError):
            self.on_editor_stop()
            logger.info(f"{cause} Press Play to continue the run, or Ctrl-C to end it.")
        elif isinstance(cause, EditorRestartedError):
            logger.info(f"{cause} The run continues with new episodes.")
        elif can_restart:
            self._assert_worker_can_restart(worker_id, cause)
            logger.warning(f"Restarting worker[{worker_id}] after '{cause}'")
            self.recent_restart_timestamps[worker_id].append(datetime.datetime.now())
            self.restart_counts[worker_id] += 1
            self._players.restart_player(worker_id)
        else:
            raise cause from None
