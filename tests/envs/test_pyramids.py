import numpy as np
import pytest
from unity_reference import act, model_player, play, random_player, read_recording

from rcgvf_envs.arena.bodies import agent_at
from rcgvf_envs.arena.motion import FORWARD, GRAVITY, NOTHING, RIGHT, drive
from rcgvf_envs.catalog import make
from rcgvf_envs.pyramids import layout, rules


def pyramids(num_agents):
    return make("builtin:pyramids", num_agents, seed=0)


@pytest.fixture(scope="module")
def recording(shared):
    return read_recording(shared / "unity/ExpertPyramid.demo")


@pytest.fixture(scope="module")
def expert(shared):
    return play(pyramids(50), model_player(shared / "unity/Pyramids.onnx", 50), episodes_each=12)


@pytest.fixture
def alone():
    """One agent that faces the switch in the middle room, with the decoys out of the way."""
    env = pyramids(1)
    env.reset()
    env.agents[:], env.scenes[0] = agent_at(0.5), layout.SCENE
    env.scenes["x"][env.scenes["tag"] == layout.STONE] += 40
    env.scenes["x"][0, layout.FIRST_BRICK :] -= 30
    env.agents["z"] = -4
    return env


def ray_statistics(obs, switch_on):
    """Per sensor: how often each tag is hit, how often nothing is, and the mean fraction."""
    chosen = obs[3][:, 0] == switch_on
    return np.array([sensor[chosen].reshape(-1, 8).mean(axis=0) for sensor in obs[:3]])


def speed_percentiles(obs):
    return np.percentile(np.hypot(obs[3][:, 1], obs[3][:, 3]), [10, 50, 90])


def velocity_errors(recording):
    """Our one-step prediction against each recorded step on the floor, clear of obstacles."""
    vectors = recording.obs[3]
    clear = (recording.obs[0][:, 7::8].min(axis=1) * 35 >= 3.5) & (abs(vectors[:, 2]) < 1e-3)
    usable = clear & ~recording.done
    errors = []
    for t in np.flatnonzero(usable[:-1] & usable[1:]):
        agent = agent_at(0.5)
        agent["vx"], agent["vz"] = vectors[t, [1, 3]]
        for _ in range(5):
            drive(agent[0], recording.actions[t + 1], rules.TURN, rules.PUSH, GRAVITY)
        predicted = rules.sense(agent, layout.SCENE[None])[0]
        errors.append(np.linalg.norm(predicted[1:] - vectors[t + 1, 1:]))
    return np.array(errors)


def test_interface_is_that_of_unitys_scene():
    env = pyramids(1)
    assert env.behavior_name == "Pyramids"
    assert tuple(env.spec.action_spec) == (0, (5,))
    assert [(sensor.name, sensor.shape) for sensor in env.spec.observation_specs] == [
        ("RayPerceptionSensor", (56,)),
        ("RayPerceptionSensor1", (56,)),
        ("RayPerceptionSensor2", (56,)),
        ("VectorSensor_size4", (4,)),
    ]


def test_unitys_model_scores_near_unitys_benchmark(expert):
    assert 1.70 <= expert.returns.mean() <= 1.82


def test_a_win_pays_two_in_place_of_the_last_steps_penalty(expert):
    won = expert.returns > 0
    assert expert.returns[won] == pytest.approx(2 - 0.001 * (expert.lengths[won] - 1), abs=1e-5)
    assert sum(expert.stats["Pyramids/Success"]) == won.sum()
    assert sum(expert.stats["Pyramids/Switch Pressed"]) >= won.sum()


def test_random_actions_time_out_and_seldom_find_the_switch():
    result = play(pyramids(100), random_player(100), episodes_each=1)
    assert result.returns.mean() == pytest.approx(-1, abs=0.03)
    assert np.median(result.lengths) == 1000
    assert 0 < np.mean(result.stats["Pyramids/Switch Pressed"]) < 0.2
    assert 1.5 < np.mean(result.stats["Pyramids/Rooms Visited"]) < 4


def test_motion_predicts_unitys_recorded_velocities(recording):
    errors = velocity_errors(recording)
    assert len(errors) > 800
    assert (errors < 0.01).mean() > 0.96
    assert (errors < 0.1).mean() > 0.99


def test_the_first_fall_is_the_recorded_one(recording):
    env = pyramids(1)
    env.reset()
    fall = [act(env, NOTHING).obs[3][0, 2] for _ in range(8)]
    assert fall == pytest.approx(recording.obs[3][:8, 2], abs=1e-3)


@pytest.mark.parametrize(("switch_on", "tolerance"), [(0, 0.02), (1, 0.05)])
def test_rays_see_what_they_see_in_unitys_recording(recording, expert, switch_on, tolerance):
    recorded = ray_statistics(recording.obs, switch_on)
    assert ray_statistics(expert.obs, switch_on) == pytest.approx(recorded, abs=tolerance)


def test_speeds_are_near_the_recorded_ones(recording, expert):
    assert speed_percentiles(expert.obs) == pytest.approx(speed_percentiles(recording.obs), abs=3.5)


def test_agent_switch_and_pyramids_each_get_a_room():
    env = pyramids(50)
    env.reset()
    anchors = [*range(layout.DECOYS), layout.SWITCH, layout.FIRST_BRICK]
    x, z = (
        np.column_stack([env.agents[a], env.scenes[a][:, anchors] - layout.SCENE[a][anchors]])
        for a in "xz"
    )
    rooms = 3 * np.round(x / 30) + np.round(z / 30)
    assert (np.sort(rooms) == np.arange(-4, 5)).all()
    assert len(set(rooms[:, 0])) == 9


def test_the_switch_pays_nothing_and_raises_a_pyramid_that_stands(alone):
    bricks = alone.scenes[0, layout.FIRST_BRICK :]
    before = bricks.copy()
    assert len(bricks) == 26 and not bricks["present"].any()
    steps = [act(alone, FORWARD) for _ in range(20)]
    assert [steps[0].obs[3][0, 0], steps[-1].obs[3][0, 0]] == [0, 1]
    assert steps[-1].obs[0][0, layout.SWITCH_ON] == 1
    assert [step.reward[0] for step in steps] == pytest.approx([-0.001] * 20)
    assert bricks["present"].all()
    assert all(bricks[axis] == pytest.approx(before[axis]) for axis in "xyz")


def test_an_agent_that_wins_between_decisions_idles_in_its_new_episode(alone):
    alone.scenes["tag"][0, layout.SWITCH] = layout.SWITCH_ON
    gold = alone.scenes[0, -1]
    gold["x"], gold["y"], gold["z"] = 0, 1, -5
    step = act(alone, RIGHT)
    assert (step.reward[0], step.ended[0], step.interrupted[0]) == (2, True, False)
    assert step.final_obs[3][0, 0] == 1
    assert step.obs[3][0] == pytest.approx([0, 0, -0.7094, 0], abs=1e-4)  # Four ticks of falling.


def test_the_time_limit_interrupts_and_rooms_count_once(alone):
    for x in (-8, 30, -8, 30):
        alone.agents["x"] = x
        act(alone, NOTHING)
    steps = [act(alone, NOTHING) for _ in range(996)]
    assert not any(step.ended[0] for step in steps[:-1])
    assert steps[-1].interrupted[0]
    assert steps[-1].stats == {
        "Pyramids/Rooms Visited": [2],
        "Pyramids/Switch Pressed": [0],
        "Pyramids/Success": [0],
    }


def test_nothing_leaves_the_arena_at_full_speed():
    env, rng = pyramids(64), np.random.default_rng(0)
    env.reset()
    bricks = env.scenes[:, layout.FIRST_BRICK :]
    env.scenes["tag"][:, layout.SWITCH], bricks["present"] = layout.SWITCH_ON, True
    fallen = False
    for _ in range(500):
        act(env, rng.choice([FORWARD, RIGHT], 64, p=[0.75, 0.25]))
        assert max(abs(bodies[a]).max() for bodies in (env.agents, bricks) for a in "xz") < 49.2
        fallen |= (bricks["y"][:, -1] == 1).any()
    assert fallen
