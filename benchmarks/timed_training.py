"""Measures the step rate and the peak memory of one `mlagents-learn` run, in a new process."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import yaml

ROOT = Path(__file__).resolve().parent.parent
WARMUP_SECONDS, MEASURED_SECONDS = 3, 10  # Each is extended to the end of a policy update.


class Game(NamedTuple):
    env: str = "builtin:pyramids"
    agent_count: int = 16
    message_seconds: float | None = 0  # A player's time for each message. None: no gRPC.
    player_count: int = 1


def create_game_arguments(game: Game, directory: str) -> list[str]:
    if game.message_seconds is None:
        return ["--env", game.env, "--num-areas", str(game.agent_count)]
    sys.path.insert(0, str(ROOT / "tests/support"))
    from training import create_player_arguments

    arguments = create_player_arguments(directory, env=game.env, agents=game.agent_count)
    arguments[-3:-3] = ["--timeout-wait", "120", "--num-envs", str(game.player_count)]
    return [*arguments, "--replay", str(game.message_seconds)]


def _train(settings: dict[str, Any], game: Game) -> tuple[float, float]:
    from mlagents.trainers import learn
    from mlagents.trainers.agent_processor import AgentManagerQueue
    from mlagents.trainers.env_manager import EnvManager

    put, get_steps = AgentManagerQueue.put, EnvManager.get_steps
    updates: list[tuple[float, int]] = []  # The time and the decision count at each one's end.
    decision_count = 0

    def count_decisions(manager: Any) -> Any:
        nonlocal decision_count
        steps = get_steps(manager)
        for step in steps:
            decision_count += sum(len(x) for x, _ in step.current_all_step_result.values())
        return steps

    def get_measured_updates() -> list[tuple[float, int]]:
        return [update for update in updates if update[0] >= updates[0][0] + WARMUP_SECONDS]

    def record_update(queue: Any, item: Any) -> None:
        if hasattr(item, "get_current_step"):  # A trainer publishes its policy after each update.
            updates.append((time.perf_counter(), decision_count))
            measured = get_measured_updates()
            if measured and measured[-1][0] - measured[0][0] > MEASURED_SECONDS:
                raise KeyboardInterrupt
        put(queue, item)

    AgentManagerQueue.put, EnvManager.get_steps = record_update, count_decisions
    multiprocessing.set_start_method("fork", force=True)  # As under mlagents-learn on Linux.
    os.chdir(ROOT)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), *sys.path])  # For the player's imports.
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "config.yaml")
        config.write_text(yaml.safe_dump({"default_settings": settings | {"max_steps": 10**7}}))
        arguments = [str(config), "--results-dir", directory, "--seed", "0"]
        learn.run_cli(learn.parse_command_line(arguments + create_game_arguments(game, directory)))
    (start_time, start_count), *_, (end_time, end_count) = get_measured_updates()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (end_count - start_count) / (end_time - start_time), megabytes


def _discard_output() -> None:
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def measure_training(settings: dict[str, Any], game: Game) -> tuple[float, float]:
    """Return steps per second over whole update cycles, and the trainer's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _discard_output) as executor:
        return executor.submit(_train, settings, game).result()
