import json

import pytest
from training import LOCK, Run, create_behavior_config, train

from mlagents_rcgvf.cli.main import main

GYM = ["--env", "gym:parameter_env:Parameters-v0", "--num-areas", 2]


def create_curriculum_config(lesson_behavior="Gym"):
    done = {"behavior": lesson_behavior, "measure": "progress", "threshold": 0.4}
    lessons = [{"name": "a", "value": 0.1, "completion_criteria": done}, {"name": "b", "value": 2}]
    wind = {"sampler_type": "multirangeuniform", "sampler_parameters": {"intervals": [[3, 4]]}}
    return {
        "default_settings": create_behavior_config(signals=["extrinsic"]),
        "environment_parameters": {"level": {"curriculum": lessons}, "wind": wind, "mass": 5},
    }


@pytest.mark.parametrize("workers", [1, 2])
def test_parameters_reach_every_episode_in_training_and_in_play(tmp_path, capsys, workers):
    log = tmp_path / "resets"
    env = [*GYM, "--num-envs", workers, "--env-args", f"log={log}"]
    run = train(tmp_path, create_curriculum_config(), *env)
    _, *resets = map(json.loads, log.read_text().splitlines())  # The first is the trial.
    processes = {reset["process"] for reset in resets}
    assert len(processes) == workers
    for process in processes:
        levels = [reset["level"] for reset in resets if reset["process"] == process]
        assert levels == sorted(levels) and set(levels) == {0.1, 2}
    assert all(3 <= reset["wind"] <= 4 and reset["mass"] == 5 for reset in resets)
    assert len({reset["wind"] for reset in resets}) == len(resets)

    main(["play", str(run.directory), "--episodes", "2"])
    assert "return   2.000" in capsys.readouterr().out


@pytest.mark.parametrize(
    "env, message",
    [(LOCK, "builtin:lock has no parameter 'level'"), (GYM, "waits for the behavior 'Maze'")],
)
def test_invalid_curriculum_is_rejected_before_the_run_directory_is_created(tmp_path, env, message):
    output = Run(tmp_path, create_curriculum_config("Maze"), *env).finish(1).output
    assert message in output and "Traceback" not in output
    assert not (tmp_path / "results").exists()
