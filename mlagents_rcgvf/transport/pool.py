"""Launches, polls and closes the Unity players of a run, for training and for `rcgvf play`."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from mlagents.trainers.settings import RunOptions
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.exception import UnityException

from mlagents_rcgvf.transport.player import BuildPlayer, EditorPlayer, Player
from mlagents_rcgvf.transport.protocol import Protocol
from mlagents_rcgvf.transport.server import EventQueue

HEALTH_CHECK_SECONDS = 0.25
QUIT_TIMEOUT_SECONDS = 8  # After this time, a player that was asked to quit is killed.


class PlayerError(Exception):
    def __init__(self, player: Player, cause: UnityException):
        self.player, self.cause = player, cause


class PlayerPool:
    def __init__(self, options: RunOptions, log_directory: Path | None, is_training: bool):
        self.behavior_specs: dict[str, BehaviorSpec] = {}  # Of all players, including past ones.
        self._options, self._log_directory = options, log_directory
        self._is_training = is_training
        self._events = EventQueue()
        self._last_check_time = time.monotonic()
        self._players: dict[int, Player] = {}
        with ExitStack() as cleanup:
            cleanup.callback(self.close)
            for worker_id in range(options.env_settings.num_envs):
                self._launch_player(worker_id)
            cleanup.pop_all()

    def __iter__(self) -> Iterator[Player]:
        return iter(self._players.values())

    def __getitem__(self, worker_id: int) -> Player:
        return self._players[worker_id]

    def wait_for_step(self) -> Player:
        """Return the next player that sends a step, or raise a PlayerError."""
        while True:
            now = time.monotonic()
            if is_check_due := now - self._last_check_time >= HEALTH_CHECK_SECONDS:
                self._last_check_time = now
            for player in self:
                try:
                    if player.receive_step():
                        return player
                    if is_check_due and player.is_waiting:
                        # A fixed interval, so that a long update does not count as idle time.
                        player.check_health(HEALTH_CHECK_SECONDS)
                except UnityException as error:
                    raise PlayerError(player, error) from None
            self._events.process_event(HEALTH_CHECK_SECONDS)

    def restart_player(self, worker_id: int) -> None:
        self._close_players(worker_id)
        self._launch_player(worker_id)

    def close(self) -> None:
        self._close_players(*self._players)

    def _launch_player(self, worker_id: int) -> None:
        options, events = self._options, self._events
        create_protocol = partial(
            Protocol, worker_id, options, self.behavior_specs, self._is_training
        )
        self._players[worker_id] = (
            EditorPlayer(create_protocol, events, options.env_settings.timeout_wait)
            if options.env_settings.env_path is None
            else BuildPlayer(create_protocol(), events, options, self._log_directory)
        )

    def _close_players(self, *worker_ids: int) -> None:
        deadline = time.monotonic() + QUIT_TIMEOUT_SECONDS
        players = [self._players.pop(worker_id) for worker_id in worker_ids]
        with ExitStack() as cleanup:
            for player in players:
                cleanup.callback(player.close)
            while not all([p.request_quit() for p in players]) and time.monotonic() < deadline:
                self._events.process_event(0.01)
