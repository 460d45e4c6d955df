"""The signals under `mlagents-learn`, with each trainer and each kind of environment."""

import importlib.metadata
import json
import subprocess
import sys
import threading

import onnx
import pytest
import yaml
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from scripted_game import SENSORS
from training import (
    CONFIGS,
    LOCK,
    MEMORY,
    TESTS,
    Run,
    are_tensors_equal,
    assert_trained,
    create_behavior_config,
    create_player_arguments,
    train,
)

from mlagents_rcgvf.plugin.hooks import announce

both = pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
AWKWARD = {"sensors": ["camera", "vector"], "continuous": 2, "branches": [3, 2], "new_ids": True}


@pytest.fixture(scope="module", params=["ppo", "fast_ppo"])
def pyramids(request, tmp_path_factory):
    config = yaml.safe_load((CONFIGS / "pyramids_rcgvf.yaml").read_text())
    config["behaviors"]["Pyramids"] |= {
        "trainer_type": request.param,
        "max_steps": 9000,
        "summary_freq": 4000,
    }
    return train(tmp_path_factory.mktemp("pyramids"), config)


def test_the_shipped_config_charts_its_bonus_before_any_episode_ends(pyramids):
    curves = pyramids.read_curves()
    assert "Environment/Cumulative Reward" not in curves
    charts = ["Bonus Raw", "Bonus Scaled", "Prediction Error", "Disagreement", "Bonus Paid"]
    for tag in [*(f"RC-GVF/{chart}" for chart in charts), "Policy/RC-GVF Value Estimate"]:
        assert len(set(curves[tag])) > 1, tag
    assert curves["Losses/RC-GVF Loss"][-1] > 0
    assert set(curves["RC-GVF/Bonus Share"]) == {1}  # A step penalty alone says nothing.
    assert "builtin:pyramids" in pyramids.output and "--env editor" in pyramids.output
    page = (CONFIGS.parent / "docs/diagnosis.md").read_text()
    assert [tag for tag in curves if "RC-GVF" in tag and f"`{tag}`" not in page] == []


def test_the_exported_model_fits_unitys_scene(pyramids, shared):
    from unity_reference import model_player

    from rcgvf_envs import catalog

    def interface(path):
        graph = onnx.load(path).graph
        shapes = {
            x.name: [d.dim_value for d in x.type.tensor_type.shape.dim][1:] for x in graph.input
        }
        return shapes, [x.name for x in graph.output]

    model_path = pyramids.directory / "Pyramids.onnx"
    assert interface(model_path) == interface(shared / "unity/Pyramids.onnx")
    weights = [
        x.name for x in onnx.load(model_path).graph.initializer if x.name.endswith(".weight")
    ]
    assert len(weights) == 3 and set(weights) <= set(pyramids.load_checkpoint()["Policy"])
    actions = model_player(str(model_path), 64)(
        catalog.make("builtin:pyramids", 64, 0).reset(), None
    )
    assert len(set(actions)) > 1 and set(actions) <= set(range(5))


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo", "sac", "poca"])
def test_every_trainer_takes_every_sensor_and_restless_agents(tmp_path, trainer):
    game = AWKWARD | {"sensors": list(SENSORS), "periods": [2, 3], "mortal": True, "masked": True}
    config = create_behavior_config(trainer, ["extrinsic", "rc_gvf", "rc_rnd"], max_steps=200)
    run = train(
        tmp_path, config, *create_player_arguments(tmp_path, **game, groups=trainer == "poca")
    )
    assert_trained(run)
    assert_trained(run, signal="RC-RND")
    assert "not supported" not in run.output


@both
@pytest.mark.parametrize("sensor", ["camera", "buffer"])
def test_a_lone_sensor_with_continuous_actions_and_memory(tmp_path, trainer, sensor):
    game = create_player_arguments(tmp_path, sensors=[sensor], continuous=1, branches=[])
    assert_trained(train(tmp_path, create_behavior_config(trainer, network_settings=MEMORY), *game))


@both
def test_the_editor_is_trained_though_the_config_names_a_builtin(
    tmp_path, trainer, set_editor_port
):
    config = {
        "default_settings": create_behavior_config(trainer),
        "env_settings": {"env_path": "builtin:lock"},
    }
    run = Run(tmp_path, config, "--env", "editor").wait_for("pressing the Play button")
    play = [sys.executable, TESTS / "support/player.py", "--mlagents-port", set_editor_port]
    subprocess.run([*play, "--game", json.dumps(AWKWARD)], timeout=100, capture_output=True)
    assert_trained(run.finish(), "Walker")


@pytest.fixture
def set_editor_port(tmp_path_factory):
    from filelock import FileLock

    with FileLock(tmp_path_factory.getbasetemp().parent / "editor.lock"):
        yield "5004"


@pytest.mark.parametrize("trainer, kind", [("ppo", "python"), ("fast_ppo", "unity")])
def test_spawned_workers(tmp_path, trainer, kind):
    env = LOCK if kind == "python" else create_player_arguments(tmp_path)
    assert_trained(
        train(
            tmp_path, create_behavior_config(trainer), "--num-envs", 2, *env, start_method="spawn"
        )
    )


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo", "poca"])
def test_self_play_on_a_thread(tmp_path, trainer):
    self_play = {"save_steps": 50, "team_change": 120, "swap_steps": 40}
    config = create_behavior_config(trainer, threaded=True, self_play=self_play, max_steps=400)
    run = train(
        tmp_path,
        config,
        *create_player_arguments(tmp_path, behaviors=["A?team=0", "A?team=1"], length=2),
    )
    assert_trained(run)
    assert run.read_curves()["Self-play/ELO"][-1] != 1200


def reset_during_each_trajectory():
    append = RLTrainer._append_to_update_buffer

    def reset_then_append(trainer, steps):
        reset = threading.Thread(target=trainer.end_episode)
        reset.start()
        reset.join(0.02)
        assert trainer.collected_rewards["environment"], "The reset took the totals in use."
        append(trainer, steps)

    RLTrainer._append_to_update_buffer = reset_then_append


@pytest.mark.parametrize("trainer", ["ppo", "sac", "poca"])
def test_a_reset_from_another_thread_waits_for_the_trajectory(tmp_path, trainer):
    config = create_behavior_config(trainer, max_steps=100)
    run = train(tmp_path, config, *LOCK, prepare=reset_during_each_trajectory)
    assert run.get_step() >= 100


def test_behaviors_with_trainers_of_their_own(tmp_path):
    config = {
        "behaviors": {
            "A": create_behavior_config("fast_ppo"),
            "B": create_behavior_config("ppo", ["extrinsic", "rc_rnd"]),
        }
    }
    run = train(
        tmp_path, config, *create_player_arguments(tmp_path, behaviors=["A?team=0", "B?team=0"])
    )
    assert_trained(run, "A")
    assert_trained(run, "B", "RC-RND")


@both
def test_a_curriculum_reset_and_a_crashed_player(tmp_path, trainer):
    done = {"behavior": "Walker", "measure": "progress", "threshold": 0.3, "require_reset": True}
    lessons = [{"name": "a", "value": 0, "completion_criteria": done}, {"name": "b", "value": 1}]
    config = {
        "behaviors": {"Walker": create_behavior_config(trainer, network_settings=MEMORY)},
        "environment_parameters": {"level": {"curriculum": lessons}},
    }
    run = train(
        tmp_path, config, *create_player_arguments(tmp_path, crash=[50, str(tmp_path / "crashed")])
    )
    assert_trained(run)
    assert "Restarting worker" in run.output and "lesson 'b'" in run.output


@both
def test_beside_every_stock_signal_and_cloning(tmp_path, trainer, shared):
    demo = {"demo_path": str(shared / "unity/ExpertPyramid.demo")}
    signals = {"extrinsic": {}, "curiosity": {}, "rnd": {}, "gail": demo, "rc_gvf": None}
    cloning = demo | {"samples_per_update": 32, "num_epoch": 1}
    config = create_behavior_config(
        trainer, signals, behavioral_cloning=cloning, network_settings=MEMORY
    )
    run = train(tmp_path, config, "--env", "builtin:pyramids", "--num-areas", 4)
    assert_trained(run)
    losses = ["Curiosity Forward", "RND", "GAIL", "Pretraining"]
    assert all(run.read_curves()[f"Losses/{name} Loss"][-1] > 0 for name in losses)


@both
def test_the_bonus_alone_in_a_buffer_shorter_than_our_sequences(tmp_path, trainer):
    tiny = {"batch_size": 2, "buffer_size": 3, "num_epoch": 1}
    config = create_behavior_config(
        trainer, {"rc_gvf": {"strength": 2}}, hyperparameters=tiny, max_steps=120
    )
    run = train(tmp_path, config, *create_player_arguments(tmp_path, length=99))
    assert_trained(run)
    assert "strength 2 (default" in run.output and "on the bonus alone" in run.output
    curves = run.read_curves()
    assert (
        set(curves["Environment/Cumulative Reward"]) == {0}
        and max(map(abs, curves["Policy/RC-GVF Reward"])) > 0.5
    )


@both
def test_strength_zero_pays_nothing(tmp_path, trainer):
    run = train(
        tmp_path,
        create_behavior_config(trainer, {"extrinsic": {}, "rc_gvf": {"strength": 0}}),
        *LOCK,
    )
    assert set(run.read_curves()["Policy/RC-GVF Reward"]) == {0}


@both
def test_a_seed_and_the_generated_configuration_reproduce_a_run(tmp_path, trainer):
    first = train(tmp_path, create_behavior_config(trainer), *LOCK)
    again = train(tmp_path, first.directory / "configuration.yaml", name="again")
    other = train(tmp_path, create_behavior_config(trainer), "--seed", 2, *LOCK, name="other")
    assert are_tensors_equal(first.load_checkpoint(), again.load_checkpoint())
    assert not are_tensors_equal(first.load_checkpoint(), other.load_checkpoint())


def mock_later_version():
    announce.version = lambda _: "1.2.0"


def test_an_untested_mlagents_is_named(tmp_path):
    config = create_behavior_config(max_steps=1)
    assert "is untested" not in train(tmp_path, config, *LOCK).output
    run = train(tmp_path, config, *LOCK, name="later", prepare=mock_later_version)
    assert "mlagents 1.2.0 is untested" in run.output


def test_python_dash_m(tmp_path):
    (tmp_path / "c.yaml").write_text(
        yaml.safe_dump({"default_settings": create_behavior_config(max_steps=1)})
    )
    command = [sys.executable, "-m", "mlagents.trainers.learn", "c.yaml", *LOCK]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "results/ppo/Lock.onnx").exists()


def test_run_experiment(tmp_path):
    config = {
        "behaviors": {"Lock": create_behavior_config("fast_ppo")},
        "env_settings": {"env_path": "builtin:lock"},
    }
    (tmp_path / "c.json").write_text(json.dumps(config))
    subprocess.run(
        ["mlagents-run-experiment", "c.json"], cwd=tmp_path, check=True, capture_output=True
    )
    assert (tmp_path / "results/ppo/Lock.onnx").exists()


def hide_plugin():
    from functools import partial

    import torch
    from mlagents.plugins import trainer_type

    # Without this, ML-Agents alone cannot export on torch 2.9 and later.
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)
    group = "mlagents.trainer_type"
    stock = [
        point for point in importlib.metadata.entry_points(group=group) if point.name != "rcgvf"
    ]
    trainer_type.importlib_metadata.entry_points = lambda: {group: stock}


def test_installing_changes_no_result(tmp_path):
    config = create_behavior_config("ppo", ["extrinsic", "curiosity"])
    runs = [
        train(
            tmp_path,
            config,
            *create_player_arguments(tmp_path, **AWKWARD),
            name=name,
            prepare=prepare,
        )
        for name, prepare in (("with", None), ("without", hide_plugin))
    ]
    assert are_tensors_equal(*(run.load_checkpoint() for run in runs))
    assert len({(run.directory / "Walker.onnx").read_bytes() for run in runs}) == 1
    hidden = Run(tmp_path, create_behavior_config(), prepare=hide_plugin).finish(1)
    assert "not a valid RewardSignalType" in hidden.output


@pytest.mark.parametrize(
    "name",
    [
        "Hallway", "Pyramids", "PyramidsRND", "carnivore_sac_curiosity", "cells_poca_selfplay",
        "pathfinder_all_signals_memory", "tanks_rnd_selfplay",
    ],
)  # fmt: skip
def test_published_configs_train_with_our_signal(tmp_path, shared, name):
    """Only their lengths are cut, and their demonstration replaced with one that exists."""
    text = (shared / f"configs/{name}.yaml").read_text()
    demo = str(shared / "unity/ExpertPyramid.demo")
    config = yaml.safe_load(text.replace("Project/Demos/PFdemo.demo", demo))
    for settings in config["behaviors"].values():
        signals, sizes = settings["reward_signals"], settings["hyperparameters"]
        renamed = {"carnivore_sac_curiosity": "curiosity", "tanks_rnd_selfplay": "rnd"}.get(name)
        signals["rc_gvf"] = signals.pop(renamed, None)
        settings |= {"max_steps": 300, "summary_freq": 100, "time_horizon": 16}
        sizes |= {"batch_size": 64, "buffer_size": 128}
        if "buffer_init_steps" in sizes:
            sizes["buffer_init_steps"] = 250
        if "behavioral_cloning" in settings:
            settings["behavioral_cloning"] |= {"samples_per_update": 64, "num_epoch": 1}
        if "self_play" in settings:
            settings["self_play"]["team_change"] = 200
    names = list(config["behaviors"])
    teams = names * 2 if name == "tanks_rnd_selfplay" else names
    game = {"behaviors": [f"{each}?team={team}" for team, each in enumerate(teams)]}
    if "gail" in signals:
        game = {"env": "builtin:pyramids", "agents": 4, "name": names[0]}
    run = train(tmp_path, config, *create_player_arguments(tmp_path, **game))
    for each in names:
        assert_trained(run, each)


def test_assert_trained_detects_a_policy_that_never_changed(tmp_path):
    frozen = {"learning_rate": 0, "learning_rate_schedule": "constant"}
    run = train(tmp_path, create_behavior_config("fast_ppo", hyperparameters=frozen), *LOCK)
    with pytest.raises(AssertionError, match="never changed"):
        assert_trained(run)
