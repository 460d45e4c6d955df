"""`replay_ac` through `mlagents-learn`."""

import shutil
from functools import partial

import numpy as np
import pytest
from recordings import write_recording
from scripted_game import SENSORS
from studies import run_rcgvf
from training import (
    ENDLESS,
    LOCK,
    MEMORY,
    Run,
    are_tensors_equal,
    assert_trained,
    create_behavior_config,
    create_player_arguments,
    train,
    wait_until,
)

from mlagents_rcgvf.checkpoints import checkpointer
from mlagents_rcgvf.checkpoints.replay_store import ReplayStore
from mlagents_rcgvf.rollouts.segments import Segment
from rcgvf_envs import catalog

RETURN = "Environment/Cumulative Reward"
ROOM = ["--env", "gym:benchmarks.tasks:Room-v0", "--num-areas", 16, "--env-args", "side=6"]
TOWARDS_GOAL = (0, 1)  # The actions that lead across the room.
PAYING = ["--env", "gym:fading_env:Fading-v0", "--num-areas", 4]


def create_config(steps, signals=("extrinsic", "rc_gvf"), **changes):
    return create_behavior_config(
        "replay_ac", signals, max_steps=steps, summary_freq=1000, **changes
    )


def load_stored_segments(run, name="Gym"):
    with np.load(next(run.directory.glob(f"{name}/replay/*.npz"))) as file:
        conditions = str(file["conditions"])
    return list(ReplayStore(run.directory / name).load(conditions))


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    config = create_config(
        8000,
        network_settings={"hidden_units": 64, "normalize": True},
        hyperparameters={"replay_ratio": 4},
    )
    return config, train(tmp_path_factory.mktemp("solved"), config, *ROOM)


@pytest.fixture
def copied(solved, tmp_path):
    shutil.copytree(solved[1].directory, tmp_path / "results/run")
    return solved[0]


def test_the_charts_and_the_best_model_describe_the_actor_alone(solved):
    run = solved[1]
    curves = run.read_curves()
    assert curves["Gym/Success"][-1] > 0.95 > min(curves["Explorer/Success"])
    assert curves["Environment/Episode Length"][-1] < 0.8 * curves["Explorer/Episode Length"][-1]
    assert curves["Policy/Entropy"][-1] < curves["Explorer/Entropy"][-1]
    assert 0.5 < curves["Explorer/Step Share"][-1] < 0.9
    assert "RC-GVF/Coverage" in curves and "RC-GVF/Weight" not in curves
    assert (run.directory / "Gym-best.onnx").exists()


def test_play_shows_the_actor_or_the_explorer(solved):
    outputs = [
        run_rcgvf("play", solved[1].directory, "--no-gif", *flag).stdout
        for flag in ([], ["--explorer"])
    ]
    actor, explorer = (float(output.split("steps")[1].split()[0]) for output in outputs)
    assert actor < 0.8 * explorer


def save_often():
    checkpointer.SECONDS_BETWEEN_SAVES = 0.2


def test_resume_after_a_kill_keeps_the_buffer_and_the_skill(tmp_path, copied):
    run = Run(tmp_path, copied | {"max_steps": 10**9}, "--resume", *ROOM, prepare=save_often)
    wait_until(lambda: run.get_step() > 9000)
    run.process.kill()
    step = run.finish(-9).get_step()
    run = train(tmp_path, copied | {"max_steps": step + 2000}, "--resume", *ROOM)
    loaded = int(run.output.split("loaded ")[1].split()[0].replace(",", ""))
    assert step - 1500 < loaded <= step and "WARNING" not in run.output
    assert min(run.read_curves()["Gym/Success"][7:]) > 0.9


def remove_the_reward():
    from benchmarks.tasks import Room

    step = Room.step
    Room.step = lambda env, action: (lambda obs, _, *rest: (obs, 0.0, *rest))(*step(env, action))


def test_an_edited_reward_discards_the_stored_steps(tmp_path, copied):
    run = train(
        tmp_path, copied | {"max_steps": 10_500}, "--resume", *ROOM, prepare=remove_the_reward
    )
    assert "no longer replayed" in run.output
    assert not any(segment.reward.any() for segment in load_stored_segments(run))


def test_other_env_args_discard_the_stored_steps(tmp_path, copied):
    run = train(tmp_path, copied | {"max_steps": 8600}, "--resume", *ROOM, "prize=3")
    assert "loaded 0 steps" in run.output
    assert {segment.reward.max() for segment in load_stored_segments(run)} <= {0, 3}


def test_a_new_lesson_discards_the_stored_steps(tmp_path):
    criteria = {"measure": "progress", "behavior": "Gym", "threshold": 0.5}
    lessons = [
        {"name": "a", "value": 1, "completion_criteria": criteria},
        {"name": "b", "value": 0.5},
    ]
    config = {
        "default_settings": create_config(1500),
        "environment_parameters": {"prize": {"curriculum": lessons}},
    }
    rewards = np.concatenate(
        [s.reward for s in load_stored_segments(train(tmp_path, config, *PAYING))]
    )
    assert set(rewards) == {0.5} and len(rewards) > 200


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
def test_a_policy_moves_to_ppo_and_back(tmp_path, copied, trainer):
    network = copied["network_settings"]
    before = train(tmp_path, copied, "--resume", *ROOM).load_checkpoint()["Policy"]
    config = create_behavior_config(
        trainer, max_steps=1, network_settings=network, hyperparameters={"buffer_size": 9999}
    )
    other = train(tmp_path, config, "--initialize-from", "run", *ROOM, name="other")
    key = "action_model._discrete_distribution.branches.0.weight"
    assert other.load_checkpoint()["Policy"][key].equal(before[key])
    back = train(
        tmp_path, copied | {"max_steps": 4000}, "--initialize-from", "other", *ROOM, name="back"
    )
    assert min(back.read_curves()["Gym/Success"]) > 0.8


def test_a_seed_reproduces_a_run_whenever_it_is_saved(tmp_path):
    first = train(tmp_path, create_config(1200), *LOCK)
    again = train(tmp_path, create_config(1200), *LOCK, name="again", prepare=save_often)
    other = train(tmp_path, create_config(1200), "--seed", 2, *LOCK, name="other")
    assert are_tensors_equal(
        first.load_checkpoint(), again.load_checkpoint()
    ) and not are_tensors_equal(first.load_checkpoint(), other.load_checkpoint())


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_every_sensor_and_action_with_agents_that_spawn_and_die(tmp_path, network):
    game = {"sensors": list(SENSORS), "continuous": 2, "branches": [3, 2], "masked": True}
    game |= {"new_ids": True, "periods": [1, 2], "mortal": True, "groups": True}
    config = create_config(
        1100, ["extrinsic", "rc_gvf", "rc_rnd"], network_settings=network, threaded=bool(network)
    )
    assert_trained(train(tmp_path, config, *create_player_arguments(tmp_path, **game)))


@pytest.mark.parametrize(
    "signal, loss", [("curiosity", "Curiosity Forward"), ("rnd", "RND"), (None, "Value")]
)
def test_stock_signals_drive_the_explorer_and_none_turns_it_off(tmp_path, signal, loss):
    config = create_config(1100, filter(None, ["extrinsic", signal]))
    curves = train(tmp_path, config, *LOCK).read_curves()
    assert curves[f"Losses/{loss} Loss"][-1] > 0 and ("Explorer/Step Share" in curves) == bool(
        signal
    )


def test_one_agent_plays_both_roles(tmp_path):
    curves = train(
        tmp_path, create_config(1100), *create_player_arguments(tmp_path, agents=1)
    ).read_curves()
    assert 0.3 < curves["Explorer/Step Share"][0] < 0.7 and RETURN in curves


def record_self_play(path):
    from mlagents.trainers.ghost.trainer import GhostTrainer

    from mlagents_rcgvf.plugin.self_play import SelfPlayTrainer

    advance = SelfPlayTrainer.advance

    def advance_and_record(trainer):
        advance(trainer)
        shares = {name: policy.roles.explorer_share for name, policy in trainer.policies.items()}
        assert shares.pop(f"A?team={trainer.controller.get_learning_team}") == 0.5
        assert set(shares.values()) == {0}

    def record_rating(_, rollout):
        with open(path, "a") as file:
            print(rollout.is_explorer, file=file)

    SelfPlayTrainer.advance, GhostTrainer._process_trajectory = advance_and_record, record_rating


def test_under_self_play_only_the_learning_team_explores_and_only_the_actor_is_rated(tmp_path):
    config = create_config(
        1300, self_play={"save_steps": 300, "team_change": 500, "swap_steps": 100}
    )
    game = create_player_arguments(tmp_path, behaviors=["A?team=0", "A?team=1"], length=2)
    run = train(tmp_path, config, *game, prepare=partial(record_self_play, tmp_path / "rated"))
    assert_trained(run)
    assert set((tmp_path / "rated").read_text().split()) == {"False"}
    assert "Explorer/Cumulative Reward" in run.read_curves()


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"explorer_share": 1.5}, "hyperparameters.explorer_share must be a number from 0 to 0.95"),
        ({"beta": 0.1}, "hyperparameters.beta"),
        ({"buffer_size": 10}, "hyperparameters.buffer_size is 10"),
        ({"buffer_size": 10**8}, "hyperparameters.buffer_size is 100,000,000 steps"),
        ({"buffer_size": 10**9, "buffer_megabytes": 10**7}, "and this machine has"),
    ],
)
def test_invalid_settings_get_one_line_with_the_key(tmp_path, settings, message):
    run = Run(
        tmp_path, create_behavior_config("replay_ac", hyperparameters=settings, **ENDLESS), *LOCK
    ).assert_refused(message)
    assert not run.read_files(".pt", ".onnx")


def record_clumsy_wins(path, side):
    """Record three wins in the room, of whose actions 40% are random."""
    env, rng, episodes = catalog.make(ROOM[1], 1, 0, [f"side={side}"]), np.random.default_rng(0), []
    obs, actions = [env.reset()[0][0]], []
    while len(episodes) < 3:
        actions.append([rng.integers(4) if rng.random() < 0.4 else TOWARDS_GOAL[len(actions) % 2]])
        step = env.step(np.zeros((1, 0)), np.array(actions[-1:]))
        obs.append((step.final_obs if step.ended[0] else step.obs)[0][0])
        if step.ended[0]:
            if step.reward[0] > 0:
                rewards = np.float32([0] * (len(actions) - 1) + [step.reward[0]])
                continuous = np.zeros((len(actions), 0), np.float32)
                episodes.append(
                    Segment([np.array(obs)], continuous, np.array(actions), rewards, True)
                )
            obs, actions = [step.obs[0][0]], []
    write_recording(path, env.spec, episodes)
    return np.mean([len(episode) for episode in episodes])


def test_recordings_lead_to_a_goal_that_is_otherwise_not_found_and_are_surpassed(tmp_path):
    recorded_length = record_clumsy_wins(tmp_path / "wins.demo", side=20)
    config = create_config(
        8000,
        ["extrinsic"],
        network_settings={"hidden_units": 64},
        hyperparameters={"replay_ratio": 4},
    )
    cloning = {"demo_path": str(tmp_path / "wins.demo"), "steps": 3000}
    room = [*ROOM[:-1], "side=20"]
    assert max(train(tmp_path, config, *room, name="alone").read_curves()["Gym/Success"]) < 0.1
    curves = train(tmp_path, config | {"behavioral_cloning": cloning}, *room).read_curves()
    assert curves["Gym/Success"][-1] > 0.9
    assert curves["Environment/Episode Length"][-1] < 0.85 * recorded_length


def test_gail_trains_beside_cloning_and_a_mismatched_recording_is_named(tmp_path):
    record_clumsy_wins(tmp_path / "wins.demo", side=6)
    demo = {"demo_path": str(tmp_path / "wins.demo")}
    config = create_config(1100, {"gail": demo, "rc_gvf": {}}, behavioral_cloning=demo)
    run = train(tmp_path, config, *ROOM)
    assert_trained(run)
    assert run.read_curves()["Losses/GAIL Loss"][-1] > 0
    Run(tmp_path, create_config(100, behavioral_cloning=demo), *LOCK, name="lock").assert_refused(
        "wins.demo has sensors of shapes"
    )
