"""`BEHAVIOR-best.onnx` and the warnings about a game, through `mlagents-learn`."""

import copy
import json
import shutil

import onnx
import pytest
from training import (
    ENDLESS,
    Run,
    are_tensors_equal,
    assert_loads,
    create_behavior_config,
    create_player_arguments,
    train,
    wait_until,
)

FADING = ["--env", "gym:fading_env:Fading-v0", "--num-areas", 4, "--env-args", "until=40"]


def set_small_windows():
    from mlagents_rcgvf.checkpoints import best_model, selection

    selection.MIN_EPISODES, selection.MIN_STEPS, best_model.SECONDS_BETWEEN_EXPORTS = 10, 40, 1


def disable_windows():
    from mlagents_rcgvf.checkpoints import selection

    selection.MIN_EPISODES = 10**9


def set_single_window():
    from mlagents_rcgvf.checkpoints import selection

    selection.MIN_EPISODES, selection.MIN_STEPS = 10, 10**9


def learn(directory, config, *arguments):
    return train(directory, config, *arguments, prepare=set_small_windows)


def best(run, name="Gym"):
    (entry,) = onnx.load(run.directory / f"{name}-best.onnx").metadata_props
    record = json.loads(entry.value)
    return record["step"], round(record["return"], 6)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("first"), create_behavior_config("fast_ppo"), *FADING)


@pytest.fixture
def old(first, tmp_path):
    run = copy.copy(first)
    run.directory = shutil.copytree(run.directory, tmp_path / "results/run")
    return run


@pytest.mark.parametrize("trainer", ["ppo", "sac", "poca", "fast_ppo"])
def test_every_trainer_keeps_the_model_from_before_the_return_fell(tmp_path, first, trainer):
    run = (
        first
        if trainer == "fast_ppo"
        else learn(tmp_path, create_behavior_config(trainer, max_steps=220), *FADING)
    )
    step, score = best(run)
    assert 100 < step < 160 and score == 1
    kept, last = (onnx.load(run.directory / name).graph for name in ("Gym-best.onnx", "Gym.onnx"))
    assert (kept.input, kept.output) == (last.input, last.output)
    assert [n.op_type for n in kept.node] == [n.op_type for n in last.node]
    assert kept.initializer != last.initializer
    assert run.output.count("never reset: index 1 of sensor") == 1


def test_a_run_without_reward_shows_a_return_of_zero(tmp_path):
    run = train(
        tmp_path,
        create_behavior_config("fast_ppo"),
        *FADING[:-1],
        "until=0",
        prepare=set_single_window,
    )
    assert "mean return 0.\n" in run.output


def test_exports_do_not_change_training(tmp_path, first):
    run = train(tmp_path, create_behavior_config("fast_ppo"), *FADING, prepare=disable_windows)
    assert not (run.directory / "Gym-best.onnx").exists()
    assert are_tensors_equal(run.load_checkpoint(), first.load_checkpoint())


def test_a_best_survives_a_kill_and_worse_play_after_it(tmp_path):
    config = create_behavior_config("fast_ppo", ["extrinsic"], **ENDLESS)
    run = Run(tmp_path, config, *FADING, prepare=set_small_windows)
    wait_until((run.directory / "Gym-best.onnx").exists)
    run.process.kill()
    kept = run.finish(-9).read_files(".onnx")
    config["max_steps"] = 200
    train(tmp_path, config, "--resume", *FADING, prepare=reduce_rewards)
    assert kept.items() < run.read_files(".onnx").items() and best(run)[1] == 1
    assert_loads(run)


def reduce_rewards():
    from fading_env import FadingEnv

    set_small_windows()
    step = FadingEnv.step
    FadingEnv.step = lambda env, action: (step(env, action)[0], 0.5, True, False, {})


def test_force_starts_afresh_even_if_it_finds_no_best(tmp_path, old):
    shutil.copy(old.directory / "Gym-best.onnx", old.directory / "Gone-best.onnx")
    train(tmp_path, create_behavior_config("fast_ppo", max_steps=20), "--force", *FADING)
    assert not list(old.directory.rglob("*best*"))


def test_a_stock_run_does_not_leave_an_older_best_standing(tmp_path, old):
    game = create_player_arguments(tmp_path, behaviors=["Gym?team=0"])
    train(tmp_path, create_behavior_config("ppo", ["extrinsic"], max_steps=20), "--force", *game)
    assert [path.name for path in old.directory.rglob("*best*")] == ["earlier-best-1.onnx"]


def test_a_resume_with_other_parameters_judges_afresh(tmp_path, old):
    before = (old.directory / "Gym-best.onnx").read_bytes()
    settings = create_behavior_config("fast_ppo", max_steps=450)
    config = {"default_settings": settings, "environment_parameters": {"prize": 0.5}}
    assert best(learn(tmp_path, config, "--resume", *FADING))[1] == 0.5
    assert (old.directory / "Gym/earlier-best-1.onnx").read_bytes() == before


@pytest.mark.parametrize("reset", [False, True])
def test_a_new_lesson_is_judged_afresh(tmp_path, reset):
    criteria = {"measure": "progress", "behavior": "Gym", "threshold": 0.5, "require_reset": reset}
    easy = {"name": "easy", "value": 1, "completion_criteria": criteria}
    parameters = {"prize": {"curriculum": [easy, {"name": "hard", "value": 0.5}]}}
    settings = create_behavior_config("fast_ppo", ["extrinsic"])
    config = {"default_settings": settings, "environment_parameters": parameters}
    run = learn(tmp_path, config, *FADING[:4])
    assert best(run)[0] > 150 and best(run)[1] == 0.5
    assert (run.directory / "Gym/earlier-best-1.onnx").exists()


def test_group_rewards_count_and_self_play_keeps_none(tmp_path):
    teams = ["Pair?team=0", "Rival?team=0", "Rival?team=1"]
    game = create_player_arguments(
        tmp_path, behaviors=teams, groups=True, length=1, limit=2, new_ids=True
    )
    settings = create_behavior_config("poca", max_steps=120)
    rival = settings | {"self_play": {"team_change": 1000}}
    run = learn(tmp_path, {"behaviors": {"Pair": settings, "Rival": rival}}, *game)
    assert [path.name for path in run.directory.glob("*-best.onnx")] == ["Pair-best.onnx"]
    assert best(run, "Pair")[1] > 0.2


def test_a_resume_with_another_environment_restarts_the_selection(tmp_path, old):
    before = (old.directory / "Gym-best.onnx").read_bytes()
    other = [str(word).replace("gym:fading_env:", "gym:") for word in FADING]
    run = train(
        tmp_path,
        create_behavior_config("fast_ppo", max_steps=450),
        "--resume",
        *other,
        prepare=reduce_rewards,
    )
    assert best(run)[1] == 0.5
    assert (old.directory / "Gym/earlier-best-1.onnx").read_bytes() == before
