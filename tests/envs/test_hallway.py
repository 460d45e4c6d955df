import numpy as np
import pytest
from unity_reference import act, model_player, play, random_player, read_recording

from rcgvf_envs.arena.motion import FORWARD, NOTHING, RIGHT
from rcgvf_envs.catalog import make
from rcgvf_envs.hallway import layout


def hallway(num_agents):
    return make("builtin:hallway", num_agents, seed=0)


def test_interface_is_that_of_unitys_scene():
    env = hallway(1)
    assert env.behavior_name == "Hallway"
    assert tuple(env.spec.action_spec) == (0, (5,))
    assert [(sensor.name, sensor.shape) for sensor in env.spec.observation_specs] == [
        ("StackingSensor_size3_RayPerceptionSensor", (105,)),
        ("StackingSensor_size3_VectorSensor_size1", (3,)),
    ]


def test_unitys_model_remembers_the_cue(shared):
    result = play(hallway(50), model_player(shared / "unity/Hallway.onnx", 50), episodes_each=6)
    assert result.returns.mean() >= 0.85
    assert np.mean(result.stats["Hallway/Success"]) > 0.95


def test_random_actions_time_out():
    result = play(hallway(50), random_player(50), episodes_each=1)
    assert result.returns.mean() == pytest.approx(-1, abs=0.1)
    assert np.median(result.lengths) == 500


def test_clock_and_time_penalty_are_the_recorded_ones(shared):
    recording, env = read_recording(shared / "unity/ExpertHallway.demo"), hallway(1)
    env.reset()
    for t in range(1, 6):
        step = act(env, NOTHING)
        assert step.obs[1][0] == pytest.approx(recording.obs[1][t])
        assert step.reward[0] == pytest.approx(recording.rewards[t])


def test_frames_stack_oldest_first_from_zeros():
    env = hallway(1)
    first = env.reset()[0].reshape(3, 35)
    second, third = (act(env, RIGHT).obs[0].reshape(3, 35) for _ in range(2))
    assert not first[:2].any() and first[2].any()
    assert (third[:2] == [first[2], second[2]]).all()


@pytest.mark.parametrize("cue", [layout.O_CUE, layout.X_CUE])
@pytest.mark.parametrize("goal", [layout.O_GOAL, layout.X_GOAL])
def test_the_goal_pays_by_whether_it_matches_the_cue(cue, goal):
    env = hallway(1)
    env.reset()
    env.scenes["tag"][0, layout.CUE] = cue
    pad = next(body for body in env.scenes[0] if body["tag"] == goal)
    for field, value in {"x": pad["x"], "y": 0.5, "z": 15, "yaw": 0}.items():
        env.agents[field] = value
    ahead = act(env, NOTHING).obs[0][0, 70:77]
    assert ahead[goal] == 1
    assert ahead[-1] * 12 == pytest.approx(20.29 - 15 - np.sqrt(0.5**2 - 0.45**2), abs=1e-3)
    step = next(step for step in (act(env, FORWARD) for _ in range(10)) if step.ended[0])
    matches = (cue, goal) in [(layout.O_CUE, layout.O_GOAL), (layout.X_CUE, layout.X_GOAL)]
    assert step.reward[0] == pytest.approx(1 if matches else -0.1)
    assert step.stats == {"Hallway/Success": [matches]}
    assert not step.interrupted[0]
    assert step.final_obs[0][0, :70].any() and not step.obs[0][0, :70].any()


def test_the_goals_sides_say_nothing_about_the_cue():
    env = hallway(1000)
    env.reset()
    _, counts = np.unique(env.scenes["tag"][:, [0, layout.CUE]], axis=0, return_counts=True)
    assert counts == pytest.approx([250] * 4, abs=50)


def test_the_board_behind_a_goal_counts_as_that_goal():
    env = hallway(1)
    env.reset()
    env.scenes["tag"][0, : layout.CUE + 1] = [layout.X_GOAL] * layout.CUE + [layout.X_CUE]
    env.agents["x"], env.agents["z"], env.agents["yaw"] = 4.48, 24.2, 0  # 0.02 short of the pad.
    assert act(env, NOTHING).reward[0] == 1
