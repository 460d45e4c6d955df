"""Every learned or adapted quantity continues after `--resume`."""

import shutil

import pytest
import torch
import yaml
from training import (
    LOCK,
    TESTS,
    are_tensors_equal,
    create_behavior_config,
    create_player_arguments,
    train,
)

DEPRECATED = ("is_continuous_int_deprecated", "act_size_vector_deprecated")


def select_state(checkpoint):
    """The behavior spec is left out: it holds strings, and is not learned."""
    names = {name for name in checkpoint if name.startswith("State:")} - {"State:behavior_spec"}
    return {name: checkpoint[name] for name in names}


def assert_resumes_unchanged(tmp_path, config, game):
    """A run that is already past `max_steps` saves what it loaded."""
    before = train(tmp_path, config, *game).load_checkpoint()
    run = train(tmp_path, config, "--resume", "--seed", 2, *game)
    assert "afresh" not in run.output
    torch.testing.assert_close(
        *(
            {k: _drop_settings(v) for k, v in select_state(x).items()}
            for x in (before, run.load_checkpoint())
        ),
        rtol=0,
        atol=0,
    )
    return select_state(before)


def _drop_settings(state):
    return state["state"] if isinstance(state, dict) and "param_groups" in state else state


def test_entropy_controller_adapts_beta_and_resumes(tmp_path):
    settings = {"target_entropy": 0.1, "beta": 0.01, "beta_schedule": "constant"}
    config = create_behavior_config("fast_ppo", hyperparameters=settings)
    state = assert_resumes_unchanged(tmp_path, config, LOCK)
    assert state["State:entropy_controller"]["integral"] < -0.5
    assert state["State:reward_scale"]["ranges"]["episode_count"] > 10
    assert len(state["State:lesson_returns"]) == 1
    run = train(tmp_path, config | {"max_steps": 420}, "--resume", *LOCK)
    betas = run.read_curves()["Policy/Beta"]
    assert betas == sorted(betas, reverse=True) and betas[0] < 0.001


def test_sac_entropy_coefficient_and_stock_signals_resume(tmp_path, shared):
    demo = {"demo_path": str(shared / "unity/ExpertPyramid.demo")}
    signals = {"extrinsic": {}, "curiosity": {}, "rnd": {}, "gail": demo}
    cloning = demo | {"samples_per_update": 32, "num_epoch": 1, "steps": 10_000}
    config = create_behavior_config("sac", signals, behavioral_cloning=cloning, max_steps=100)
    state = assert_resumes_unchanged(
        tmp_path, config, ["--env", "builtin:pyramids", "--num-areas", 2]
    )
    assert state["State:entropy_coefficient"]["discrete"] != 0
    assert state["State:curiosity"] == {"_has_updated_once": True}
    for name in ("curiosity", "rnd", "gail", "cloning"):
        assert state[f"State:{name}_optimizer"]["state"], name


def test_replay_state_and_networks_resume(tmp_path):
    config = create_behavior_config("replay_ac", max_steps=1200)
    before = train(tmp_path, config, *LOCK).load_checkpoint()
    assert all(before["State:temperatures"]) and len(before["State:actor_returns"]) > 50
    after = train(tmp_path, config, "--resume", "--seed", 2, *LOCK).load_checkpoint()
    assert are_tensors_equal(before, after)
    assert before["State:roles"]["mean_length"] > 1
    for name in ("temperatures", "actor_returns", "roles"):
        assert before[f"State:{name}"] == after[f"State:{name}"]


@pytest.mark.parametrize("trainer", ["fast_ppo", "poca"])
def test_self_play_resumes_its_opponents_ratings_and_team(tmp_path, trainer):
    self_play = {"save_steps": 50, "team_change": 200, "swap_steps": 40, "window": 4}
    game = create_player_arguments(tmp_path, behaviors=["A?team=0", "A?team=1"], length=2)
    state = assert_resumes_unchanged(
        tmp_path, create_behavior_config(trainer, self_play=self_play), game
    )
    saved = state["State:self_play"]
    assert len(saved["snapshots"]) == 4 and len(set(saved["elos"])) > 1
    assert saved["last_team_change"] > 200


def test_curriculum_smoothing_resumes(tmp_path):
    criteria = {"behavior": "Walker", "threshold": 9, "min_lesson_length": 5}
    lessons = [
        {"name": "a", "value": 0, "completion_criteria": criteria},
        {"name": "b", "value": 1},
    ]
    config = {
        "default_settings": create_behavior_config("ppo"),
        "environment_parameters": {"level": {"curriculum": lessons}},
    }
    state = assert_resumes_unchanged(tmp_path, config, create_player_arguments(tmp_path, length=1))
    assert (
        state["State:lesson_smoothing"]["level"] > 0.5 and len(state["State:lesson_returns"]) == 5
    )


def remove_deprecated_constants():
    """Imitate ML-Agents' develop branch."""
    from mlagents.trainers.torch_entities.networks import SimpleActor

    construct = SimpleActor.__init__

    def construct_without_constants(actor, *args, **kwargs):
        construct(actor, *args, **kwargs)
        for name in DEPRECATED:
            delattr(actor, name)

    SimpleActor.__init__ = construct_without_constants


@pytest.mark.parametrize("trainer", ["fast_ppo", "sac"])
def test_checkpoints_cross_to_the_develop_branch_and_back(tmp_path, trainer, old):
    before = old.load_checkpoint()
    run = train(
        tmp_path,
        create_behavior_config(trainer),
        "--resume",
        *LOCK,
        prepare=remove_deprecated_constants,
    )
    assert before["Policy"].keys() - run.load_checkpoint()["Policy"].keys() == set(DEPRECATED)
    assert "WARNING" not in run.output
    run = train(tmp_path, create_behavior_config(trainer), "--resume", *LOCK)
    assert are_tensors_equal(before, run.load_checkpoint()) and "WARNING" not in run.output


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
def test_a_run_of_format_2_resumes_whole(tmp_path, trainer):
    """The archive is as the release of format 2 wrote it. Never regenerate it: add a migration."""
    directory = tmp_path / "results/run"
    shutil.unpack_archive(TESTS / "data/run_format_2.zip", directory)
    config = yaml.safe_load((directory / "configuration.yaml").read_text())
    config["behaviors"]["Lock"]["trainer_type"] = trainer
    before = torch.load(directory / "Lock/checkpoint.pt", weights_only=True)
    best_model = (directory / "Lock-best.onnx").read_bytes()
    networks = before["Module:RC-GVF"]["networks"]
    rewards = {key: networks.pop(key) for key in list(networks) if key.startswith("rewards.")}

    run = train(tmp_path, config, "--resume")
    after = run.load_checkpoint()
    assert (
        all(are_tensors_equal(before[name], after[name]) for name in before)
        and "afresh" not in run.output
    )
    ranges = after["State:reward_scale"]["ranges"]
    assert ranges["running_sums"] == [rewards[f"rewards.recent.{end}"] for end in ("low", "high")]
    assert ranges["episode_count"] == rewards["rewards.returns.count"] > 100
    assert (directory / "Lock-best.onnx").read_bytes() == best_model

    config["behaviors"]["Lock"]["max_steps"] = 3100
    run = train(tmp_path, config, "--resume")
    assert len(run.read_curves()["Policy/Entropy"]) == 6
    assert not are_tensors_equal(before["Policy"], run.load_checkpoint()["Policy"])
