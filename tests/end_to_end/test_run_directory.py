"""Who may write to a run's directory, and what happens when it cannot be written."""

import functools
import os
import resource
import shutil
import tempfile

import psutil
import pytest
from mlagents.trainers.settings import CheckpointSettings, RunOptions
from mlagents.trainers.stats import StatsReporter, StatsWriter
from training import (
    ENDLESS,
    LOCK,
    Run,
    assert_loads,
    create_behavior_config,
    create_player_arguments,
    train,
    wait_until,
)

from mlagents_rcgvf.checkpoints import checkpointer
from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.errors import UserError

both = pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
one = pytest.mark.parametrize("trainer", ["fast_ppo"])  # Where the trainer makes no difference.


def limit_file_size(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@both
def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, trainer, old):
    before = old.read_files(".pt", ".onnx")
    full = functools.partial(limit_file_size, old.get_checkpoint_path().stat().st_size // 2)
    run = Run(
        tmp_path, create_behavior_config(trainer, max_steps=400), "--resume", *LOCK, prepare=full
    )
    assert "Could not write" in run.finish(1).output
    assert run.read_files(".pt", ".onnx") == before and not list(run.directory.rglob("*.partial"))


@pytest.mark.parametrize(
    "trainer, flags",
    [("ppo", ["--resume"]), ("fast_ppo", ["--force"]), ("sac", ["--resume", "--force"])],
)
def test_inference_changes_no_file(tmp_path, trainer, old, flags):
    before, replay = old.read_files(), {"save_replay_buffer": True} if trainer == "sac" else {}
    config = create_behavior_config(
        trainer, checkpoint_interval=100, keep_checkpoints=1, hyperparameters=replay
    )
    run = Run(tmp_path, config, "--inference", *flags, *LOCK, prepare=save_at_every_step)
    run.wait_for("Step: 900").process.terminate()
    assert run.finish().read_files() == before


def save_at_every_step():
    checkpointer.SECONDS_BETWEEN_SAVES = 0


@one
def test_inference_under_a_new_name_gets_charts_and_no_models(tmp_path, trainer, old):
    config = create_behavior_config(trainer, checkpoint_interval=100)
    run = Run(tmp_path, config, "--inference", "--initialize-from", "run", *LOCK, name="watch")
    run.wait_for("Step: 500").process.terminate()
    (events,) = run.finish().directory.glob("Lock/*")
    assert b"Cumulative Reward" in events.read_bytes() and not list(run.directory.glob("*.onnx"))


def test_a_second_writer_is_refused_until_the_first_is_dead(tmp_path):
    config = create_behavior_config("fast_ppo", **ENDLESS)
    (tmp_path / "other").mkdir()
    here = ["--results-dir", tmp_path / "results"]
    first = Run(tmp_path, config, "--num-envs", 2, *LOCK).wait_for("Step: 500")
    workers = psutil.Process(first.process.pid).children()
    try:
        for flag in ("--force", "--resume"):
            Run(tmp_path / "other", config, flag, *here, *LOCK).assert_refused(
                "Another run is writing"
            )
        watcher = Run(tmp_path / "other", config, "--resume", "--inference", *here, *LOCK)
        watcher.wait_for("Step: 500").process.terminate()
        watcher.finish()
        assert first.process.is_alive() and len(list(first.directory.glob("Lock/events*"))) == 1
        for worker in workers:
            worker.suspend()  # They outlive the trainer for a moment, and must not hold its lock.
        first.process.kill()
        wait_until(lambda: first.process.exitcode is not None)
        assert (
            train(tmp_path, create_behavior_config("fast_ppo"), "--resume", *LOCK).get_step() > 300
        )
    finally:
        for process in (first.process, *workers):
            process.kill()


@pytest.mark.parametrize("replaced", [False, True])
def test_a_directory_that_vanishes_stops_the_run(tmp_path, replaced):
    run = Run(tmp_path, create_behavior_config("fast_ppo", **ENDLESS), *LOCK).wait_for("Step: 500")
    psutil.Process(run.process.pid).suspend()
    run.directory.rename(tmp_path / "moved")
    if replaced:
        (tmp_path / "other").mkdir()
        train(
            tmp_path / "other",
            create_behavior_config("fast_ppo"),
            "--results-dir",
            run.directory.parent,
            *LOCK,
        )
    before = run.read_files()
    psutil.Process(run.process.pid).resume()
    after = run.assert_refused("was deleted, moved or replaced").read_files()
    # TensorBoard's thread may still flush a summary that was queued before the move.
    assert {p: x for p, x in after.items() if f".{run.process.pid}." not in p.name} == before
    assert run.directory.exists() == replaced


def test_a_read_only_directory_is_named():
    with tempfile.TemporaryDirectory() as results:
        directory = RunDirectory(
            RunOptions(checkpoint_settings=CheckpointSettings(results_dir=results))
        )
        os.chmod(results, 0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Permissions do not hold for root.
        try:
            with pytest.raises(UserError, match="ppo: Permission denied"), directory.open():
                pass
        finally:
            os.seteuid(user)


def fill_the_disk_after_the_start():
    class Filler(StatsWriter):
        def write_stats(self, category, values, step):
            limit_file_size(20_000)

    StatsReporter.add_writer(Filler())


def test_a_disk_that_fills_up_under_the_curves_is_one_error(tmp_path):
    config = create_behavior_config("fast_ppo", **ENDLESS)
    run = Run(tmp_path, config, *LOCK, prepare=fill_the_disk_after_the_start)
    assert_loads(run.assert_refused("Could not write"))


@one
def test_a_damaged_status_file_is_named(tmp_path, trainer, old):
    (old.directory / "run_logs/training_status.json").write_text('{"Lock": {')
    before = old.read_files()
    Run(tmp_path, create_behavior_config(trainer), "--resume", *LOCK).assert_refused(
        "training_status.json"
    )
    assert old.read_files() == before


@pytest.mark.parametrize("name", ["../sibling/Gym", "..", "{root}/results/sibling/Gym"])
def test_a_behavior_name_cannot_write_outside_its_run(tmp_path, name):
    sibling = tmp_path / "results/sibling/Gym"
    sibling.mkdir(parents=True)
    game = create_player_arguments(tmp_path, behaviors=[name.format(root=tmp_path) + "?team=0"])
    Run(tmp_path, create_behavior_config("fast_ppo"), *game).assert_refused(
        "cannot be used as a file name"
    )
    assert not list(sibling.iterdir()) and not list(tmp_path.rglob("*.pt"))


@one
def test_force_and_a_kill_leave_no_output_of_the_replaced_run(tmp_path, trainer, old):
    shutil.copytree(old.directory / "Lock", old.directory / "Removed")
    for path in old.directory.glob("Removed/Lock-*"):
        path.rename(path.with_name(path.name.replace("Lock", "Removed")))
    for name in ("Removed.onnx", "play.gif", "favorite.onnx"):
        (old.directory / name).touch()
    run = Run(tmp_path, create_behavior_config(trainer, **ENDLESS), "--force", *LOCK).wait_for(
        "Step: 500"
    )
    run.process.kill()
    models = run.finish(-9).read_files(".onnx", ".pt", ".gif")
    assert {path.name for path in models} == {"checkpoint.pt", "favorite.onnx"}
    assert not list(run.directory.glob("Removed/*")) and run.get_step() == 0
