"""Real trainings. Each costs seconds, so `play` and the visit map are checked on the same runs."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
from filelock import FileLock
from mlagents_envs.base_env import DecisionSteps
from PIL import Image
from studies import (
    RCGVF,
    RETURN,
    call_main,
    get_error_line,
    load_events,
    read_report_csv,
    run_rcgvf,
    write_config,
)
from training import wait_until, write_player_script

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.local import kill_processes
from mlagents_rcgvf.cli.compare.progress import (
    FINISHED,
    STOPPED,
    UNFINISHED,
    has_trained,
    read_progress,
)
from mlagents_rcgvf.cli.play.exported import ExportedPolicy
from mlagents_rcgvf.diagnosis.visit_map import MAP_TAG
from mlagents_rcgvf.metrics.targets import Target
from rcgvf_envs.lock import Lock


@contextmanager
def start_comparison(arguments, run):
    """Yield a comparison's process and its descendants, once `run` has logged its first summary."""
    process = psutil.Popen([RCGVF, *map(str, arguments)], start_new_session=True)
    processes = [process]
    try:
        wait_until(
            lambda: run.console_log.exists() and "Step: " in run.console_log.read_text(), 120
        )
        processes += process.children(recursive=True)
        yield process, processes[1:]
    finally:
        kill_processes(processes)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A short run and a longer one with memory. The comparison is killed during the second."""
    directory = tmp_path_factory.mktemp("study")
    memory = {"hidden_units": 16, "memory": {"sequence_length": 3, "memory_size": 8}}
    signals = {"extrinsic": {}, "rc_gvf": None}
    short = write_config(directory / "=a <b>.yaml")
    long = write_config(
        directory / "long.yaml", max_steps=4000, network_settings=memory, reward_signals=signals
    )
    out = directory / "out"
    arguments = ["compare", short, long, "--out", out, "--seeds", 1, "--first-seed", 3, "--jobs", 1]
    first, second = (RunPaths(out / name / "seed-3") for name in ("=a %3Cb%3E", "long"))
    with start_comparison(arguments, second) as (process, children):
        process.kill()
        wait_until(lambda: not any(map(is_alive, children)))
    interrupted_state = read_progress(second), first.console_log.read_text()
    assert call_main(*arguments) == 0
    return out, arguments, first, second, interrupted_state


def test_killed_comparison_keeps_finished_runs_and_resumes_the_rest(study):
    out, _, first, second, (progress, first_log) = study
    assert progress.status == UNFINISHED and 0 < progress.fraction < 1
    assert first.console_log.read_text() == first_log
    (resumed_at,) = re.findall(r"Resuming training from step (\d+)", second.console_log.read_text())
    assert int(resumed_at) == round(progress.fraction * 4000)
    assert {(r["variant"], r["seed"], r["status"], r["steps"]) for r in read_report_csv(out)} == {
        ("'=a <b>", "3", FINISHED, "600"),
        ("long", "3", FINISHED, "4000"),
    }


def test_changed_config_is_rejected(study, capsys):
    line = get_error_line(capsys, *study[1], "--set", "hyperparameters.batch_size=64")
    assert "batch_size was 128 and is now 64" in line


def test_play_scores_a_recurrent_model_and_draws_its_bonus(study):
    run = study[3].root
    output = run_rcgvf("play", run, "--episodes", 64, check=True).stdout
    assert "Lock, 64 episodes" in output and "steps    3.0" in output
    success = float(re.search(r"success  ([\d.]+)%", output)[1]) / 100
    mean = float(re.search(r"return   (\S+)", output)[1])
    assert 10 * success - 1 <= mean <= 9 * success  # A win pays 9 in all, a loss -1 to 0.
    with Image.open(run / "play.gif") as gif:
        assert gif.n_frames == 4 * 4 and gif.height > 200  # With the bonus chart.


def test_each_agent_has_separate_memory(study):
    spec = Lock(1, 0, horizon=3, actions=2).spec
    together, alone = (ExportedPolicy(study[3].root / "Lock.onnx", spec, 0) for _ in range(2))
    obs = np.random.default_rng(0).normal(size=(3, 2, 8)).astype(np.float32)

    def act(policy, t, ids):
        policy.act(DecisionSteps([obs[t, ids]], None, np.array(ids), None, None, None))
        return policy._memories[1]

    for t, ids in enumerate(([0, 1], [1, 0], [0, 1])):
        assert act(together, t, ids) == pytest.approx(act(alone, t, [1]), abs=1e-6)
    memory = together._memories[1]
    alone.forget(1)
    assert act(alone, 2, [1]) != pytest.approx(memory, abs=1e-3)


def test_play_without_a_bonus_is_repeatable(study, tmp_path, capsys):
    arguments = ["play", study[2].root, "--episodes", 30, "--gif", tmp_path / "a.gif"]
    outputs = [(call_main(*arguments), capsys.readouterr().out) for _ in range(2)]
    assert outputs[0] == outputs[1] and outputs[0][0] == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.height < 200


def test_play_uses_the_best_model_only_with_the_flag(study, tmp_path, capsys):
    run = shutil.copytree(study[2].root, tmp_path / "run")
    arguments = ["play", run, "--episodes", 10, "--deterministic"]
    (run / "Lock-best.onnx").write_text("damaged")
    assert call_main(*arguments, "--no-gif") == 0
    assert "Could not load" in get_error_line(capsys, *arguments, "--best")
    (run / "Lock.onnx").replace(run / "Lock-best.onnx")
    assert "Add --best" in get_error_line(capsys, *arguments)
    assert (
        call_main(*arguments, "--best") == 0
        and "model    Lock-best.onnx" in capsys.readouterr().out
    )
    (run / "Lock-best.onnx").replace(run / "Lock.onnx")
    assert "has no best model" in get_error_line(capsys, *arguments, "--best")


def test_play_rejects_incompatible_environment(study, capsys):
    run = study[2].root
    assert "does not fit" in get_error_line(
        capsys, "play", run, "--env-args", "horizon=3", "actions=5"
    )
    assert "no model for Gym" in get_error_line(capsys, "play", run, "--env", "gym:CartPole-v1")
    assert f"Did you mean {run}?" in get_error_line(capsys, "play", run.parent)


@pytest.fixture(scope="module")
def mixed_study(tmp_path_factory):
    """One run that fails, and one on two workers that `--until` stops."""
    directory = tmp_path_factory.mktemp("mixed")
    bad = write_config(directory / "bad.yaml", init_path="gone.pt")
    good = write_config(directory / "good.yaml", max_steps=10**6)
    arguments = ["--seeds", 1, "--jobs", 2, "--until", 3, "--set", "env_settings.num_envs=2"]
    return directory / "out", call_main(
        "compare", bad, good, "--out", directory / "out", *arguments
    )


def test_until_stops_one_run_while_another_fails(mixed_study):
    out, code = mixed_study
    assert code == 1
    assert "gone.pt" in RunPaths(out / "bad" / "seed-0").console_log.read_text()
    assert not has_trained(RunPaths(out / "bad" / "seed-0"))  # So its config may be changed.
    good = RunPaths(out / "good" / "seed-0")
    returns = [point.value for point in load_events(good.root / "Lock").Scalars(RETURN)]
    assert max(returns[:-1]) < 3 <= returns[-1]
    assert (good.root / "Lock.onnx").exists()
    row = read_report_csv(out)[0]
    assert (row["variant"], row["status"], row["reached"]) == ("good", STOPPED, "yes")
    targets = Target(2), Target(3), Target(4), Target(0.5, is_win_rate=True), None
    assert [Job(good, 0, until).is_done() for until in targets] == [1, 1, 0, 0, 0]
    assert float(row["final_return"]) == pytest.approx(returns[-1], rel=1e-3)


def test_play_reproduces_the_training_return(mixed_study, capsys):
    assert call_main("play", mixed_study[0] / "good" / "seed-0", "--episodes", 400, "--no-gif") == 0
    assert float(re.search(r"return   (\S+)", capsys.readouterr().out)[1]) > 2  # Random: 0.9.


def test_workers_send_a_visit_map_and_no_extra_scalars(mixed_study):
    events = load_events(mixed_study[0] / "good" / "seed-0" / "Lock")
    assert not [tag for tag in events.Tags()["scalars"] if "rcgvf" in tag or tag == MAP_TAG]
    image = Image.open(io.BytesIO(events.Images(MAP_TAG)[0].encoded_image_string))
    hot = np.array(image) >= 16
    assert image.size == (320, 96)
    assert hot[:, :240].any() and not hot[:, 250:].any()  # No agent stays in the last column.


def test_until_stops_a_poca_run_on_its_group_rewards(tmp_path):
    game = json.dumps({"groups": True, "length": 1, "limit": 1000})
    build = {"env_path": str(write_player_script(tmp_path)), "env_args": ["--game", game]}
    config = write_config(tmp_path / "a.yaml", build, trainer_type="poca")
    assert call_main("compare", config, "--out", tmp_path / "out", "--seeds", 1, "--until", 1) == 0
    (row,) = read_report_csv(tmp_path / "out")
    assert (row["status"], row["steps_to_target"]) == (STOPPED, "200")


def test_until_stops_a_stock_run_at_a_win_rate(tmp_path):
    config = write_config(tmp_path / "a.yaml", trainer_type="ppo", max_steps=10**5)
    arguments = ["compare", config, "--out", tmp_path / "out", "--seeds", 1, "--until", "40%"]
    assert call_main(*arguments) == 0
    (row,) = read_report_csv(tmp_path / "out")
    run = RunPaths(tmp_path / "out/a/seed-0")
    win_rates = [event.value for event in load_events(run.root / "Lock").Scalars("Lock/Success")]
    assert max(win_rates[:-1]) < 0.4 <= win_rates[-1]
    assert (row["status"], row["target"], row["steps_to_target"]) == (STOPPED, "40%", row["steps"])
    assert float(row["final_win_rate"]) == pytest.approx(win_rates[-1], rel=1e-3)
    assert f"Training. Win Rate: {win_rates[-1]:.1%}." in run.console_log.read_text()
    assert read_progress(run).until == Target(0.4, is_win_rate=True)


def test_progress_file_without_a_metric_holds_a_return(tmp_path):
    run = RunPaths(tmp_path)
    run.logs.mkdir()
    run.progress.write_text('{"status": "stopped at target", "fraction": 0.5, "until": 1.5}')
    assert read_progress(run) == (STOPPED, 0.5, Target(1.5))


# On Windows, a child Python blocks at start-up if its stdin is a pipe with a pending read. This
# child imitates that by reading its stdin, which blocks unless that is not the open pipe.
STDIN_WATCHER = """
import subprocess, sys, threading
from mlagents_rcgvf.cli.compare.parent import call_when_stdin_closes

closed = threading.Event()
call_when_stdin_closes(closed.set)
subprocess.run([sys.executable, "-c", "import sys; sys.stdin.read()"], timeout=30, check=True)
print("child finished, closed:", closed.is_set(), flush=True)
print("closed:", closed.wait(30))
"""


def test_child_process_does_not_inherit_the_watched_pipe():
    command, pipe = [sys.executable, "-c", STDIN_WATCHER], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "child finished, closed: False\n"
        assert process.communicate()[0] == "closed: True\n"


def test_ctrl_c_saves_a_stock_run_on_a_build_and_leaves_no_process(tmp_path, capsys):
    game = {"continuous": 1, "masked": True, "new_ids": True, "periods": [1, 2]}
    build = {
        "env_path": str(write_player_script(tmp_path)),
        "env_args": ["--game", json.dumps(game)],
    }
    config = write_config(tmp_path / "a.yaml", build, trainer_type="ppo", max_steps=10**6)
    run = RunPaths(tmp_path / "out" / "a" / "seed-0")
    arguments = ["compare", config, "--out", tmp_path / "out", "--seeds", 1]
    with start_comparison(arguments, run) as (process, children):
        assert len(children) == 3  # The trainer, its worker and the player.
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(90) == 130
        assert not any(map(is_alive, children))
    assert read_progress(run).status == UNFINISHED

    assert call_main("play", run.root, "--episodes", 12) == 0
    output, errors = capsys.readouterr()
    success = float(re.search(r"positive reward: ([\d.]+)%", output)[1]) / 100
    assert "Walker, 12 episodes" in output and f"return   {success:.3f}" in output
    assert not (run.root / "play.gif").exists() and "no agent has a camera" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max-steps", 100], "no return is ever logged"),
        (["--set", "hyperparameters.betta=1"], "betta"),
        (["--env", "builtin:lokc"], "Did you mean 'builtin:lock'?"),
        (["--env", "editor", "--jobs", 2], "one run at a time"),
    ],
)
def test_invalid_arguments_fail_before_any_write(tmp_path, capsys, arguments, message):
    config, out = write_config(tmp_path / "a.yaml"), tmp_path / "out"
    assert message in get_error_line(capsys, "compare", config, "--out", out, *arguments)
    assert not out.exists()


def test_two_comparisons_cannot_share_a_directory(tmp_path, capsys):
    config = write_config(tmp_path / "a.yaml")
    with FileLock(tmp_path / ".lock"):
        assert "Another" in get_error_line(capsys, "compare", config, "--out", tmp_path)
