"""A hanging player is terminated, however its run ends."""

import signal
from contextlib import suppress

import psutil
import pytest
from training import Run, create_behavior_config, create_player_arguments, wait_until


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start_hanging_run(tmp_path):
    """Return a function that starts a run, and returns it with its player once the player hangs."""
    processes = []

    def start(step=5, *arguments):
        file = tmp_path / "hung"
        game = create_player_arguments(tmp_path)
        game[-3:-3] = arguments  # Before --env-args, which takes all that follows.
        run = Run(
            tmp_path, create_behavior_config("fast_ppo", ["extrinsic"]), *game, "--hang", step, file
        )
        wait_until(lambda: file.exists() and file.read_text())
        trainer, player = psutil.Process(run.process.pid), psutil.Process(int(file.read_text()))
        processes.extend([trainer, *trainer.children(recursive=True)])
        return run, player

    yield start
    try:
        wait_until(lambda: all(map(has_exited, processes)), 25)
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.parametrize("step", [0, 5], ids=["before connecting", "in a step"])
@pytest.mark.parametrize("signal_number, code", [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_player_exits_when_the_trainer_is_stopped(start_hanging_run, step, signal_number, code):
    run, player = start_hanging_run(step)
    psutil.Process(run.process.pid).send_signal(signal_number)
    run.finish(code, timeout=18)  # Sooner than --timeout-wait.
    wait_until(lambda: has_exited(player), 17)


def test_player_exits_when_it_is_restarted(start_hanging_run):
    run, player = start_hanging_run(5, "--timeout-wait", 10)
    run.wait_for("Restarting worker")
    wait_until(lambda: has_exited(player), 5)
    assert run.finish().get_step() >= 300


def test_player_exits_on_sigterm(start_hanging_run):
    run, player = start_hanging_run()
    player.terminate()
    wait_until(lambda: has_exited(player), 5)
    assert run.finish().get_step() >= 300
