import itertools
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import (
    Box,
    Dict,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    Sequence,
    Text,
    Tuple,
)
from hypothesis import given
from hypothesis import strategies as st
from mlagents.torch_utils import torch
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import NetworkBody

from rcgvf_envs import catalog
from rcgvf_envs.batched import EnvError
from rcgvf_envs.gym.actions import ActionDecoder
from rcgvf_envs.gym.bridge import agent_seed
from rcgvf_envs.gym.observations import EntityList

_serial = itertools.count()
TWO = Discrete(2)


class Scripted(gymnasium.Env):
    """Shows `obs`, and keeps the last action."""

    def __init__(self, observation_space, action_space, obs, reward=0.0):
        self.observation_space, self.action_space = observation_space, action_space
        self.obs, self.reward = obs, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.obs, {}

    def step(self, action):
        self.action = action
        return self.obs, self.reward, False, False, {}


class Counter(gymnasium.Env):
    """Counts steps in one reused array. Action 1 wins; the third step is the last."""

    observation_space, action_space = Box(0, 9, (1,)), TWO

    def __init__(self):
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, 0.5, action == 1, self.count[0] == 3, {"is_success": action == 1}


def build(creator, agents=1, args=()):
    id = f"Test{next(_serial)}-v0"
    gymnasium.register(id, creator, disable_env_checker=True)
    return catalog.make(f"gym:{id}", agents, 0, args)


def scripted(observation_space=TWO, action_space=TWO, obs=0, **rest):
    return build(lambda: Scripted(observation_space, action_space, obs, **rest))


def act(env, choices):
    return env.step(np.zeros((len(choices), 0), np.float32), np.array(choices, np.int32)[:, None])


@pytest.mark.parametrize(
    ("space", "obs", "expected"),
    [
        (Discrete(3, start=-1), 0, [0, 1, 0]),
        (MultiDiscrete([2, 3], start=[5, -1]), [6, -1], [0, 1, 1, 0, 0]),
        (MultiDiscrete([[2], [2]]), [[1], [0]], [0, 1, 1, 0]),
        (MultiBinary([2, 2]), [[1, 0], [0, 1]], [1, 0, 0, 1]),
        (Box(-9, 9, ()), 4.0, [4]),
        (Box(-9, 9, (1,)), 4, [4]),
        (Box(-9, 9, (2,)), [[4, 5]], [4, 5]),
        (Discrete(3), [2], [0, 0, 1]),
        (Box(-np.inf, np.inf, (2, 2), np.float64), [[1, 2], [3, 400]], [1, 2, 3, 400]),
        (Box(0, 255, (2,), np.uint8), [255, 3], [255, 3]),
        (Box(0, 255, (1, 2), np.uint8), [[255, 0]], [1, 0]),
    ],
)
def test_vector_observations(space, obs, expected):
    (batch,) = scripted(space, obs=obs).reset()
    assert batch.dtype == np.float32
    assert batch.tolist() == [expected]


@pytest.mark.parametrize(
    ("shape", "white", "arrange"),
    [
        ((24, 32, 3), 255, lambda x: x.transpose(2, 0, 1)),
        ((24, 32, 3), 1, lambda x: x.transpose(2, 0, 1)),
        ((4, 24, 32), 255, lambda x: x),
        ((24, 32), 255, lambda x: x[None]),
        ((2, 24, 32, 3), 255, lambda x: np.concatenate(x.transpose(0, 3, 1, 2))),
        ((2, 3, 24, 32), 255, np.concatenate),
        ((19, 32, 3), 255, lambda x: x.transpose(2, 0, 1).ravel()),
    ],
)
def test_images_go_channels_first_and_scaled(shape, white, arrange):
    space = Box(0, white, shape, np.uint8 if white == 255 else np.float32, seed=0)
    image = space.sample()
    (batch,) = scripted(space, obs=image).reset()
    np.testing.assert_allclose(batch[0], arrange(image) / white, rtol=1e-6)


@pytest.mark.parametrize("white", [255, 1])
@pytest.mark.parametrize(
    ("side", "block", "shape"), [(40, 2, (3, 30, 40)), (20, 4, (900,)), (99, 1, (3, 60, 80))]
)
def test_resized_images_keep_their_shape_and_average_their_pixels(white, side, block, shape):
    space = Box(0, white, (60, 80, 3), np.uint8 if white == 255 else np.float64, seed=0)
    image = space.sample()
    env = build(lambda: Scripted(space, TWO, image), args=[f"resize_images={side}"])
    (batch,) = env.reset()
    means = image.reshape(60 // block, block, 80 // block, block, 3).mean((1, 3)) / white
    assert batch.shape == (1, *shape)
    np.testing.assert_allclose(batch.ravel(), means.transpose(2, 0, 1).ravel(), atol=1.01 / 255)


def test_success_may_have_the_name_that_the_mazes_of_gymnasium_robotics_give_it():
    class Maze(Counter):
        def step(self, action):
            *outcome, info = super().step(action)
            return *outcome, {"success": info["is_success"]}

    env = build(Maze)
    env.reset()
    assert act(env, [1]).stats == {"Gym/Success": [1]}


def test_nested_observations_become_named_sensors_that_the_default_network_takes():
    space = Dict(
        arm=Tuple([Discrete(3), Dict(force=Box(-1, 1, (2, 3, 4, 5)))]),
        camera=Box(0, 255, (20, 30, 3), np.uint8),
        map=Box(0, 255, (5, 5, 3), np.uint8),
    )
    space.seed(0)
    obs = space.sample()
    env = scripted(space, obs=obs)
    specs, batches = env.spec.observation_specs, env.reset()
    assert {spec.name: spec.shape for spec in specs} == {
        "arm.0": (3,),
        "arm.1.force": (120,),
        "camera": (3, 20, 30),
        "map": (75,),
    }
    assert np.array_equal(batches[1][0], obs["arm"][1]["force"].ravel())
    encoding, _ = NetworkBody(specs, NetworkSettings())([torch.as_tensor(x) for x in batches])
    assert encoding.shape == (1, 128)


def test_the_default_network_reads_an_entity_list_in_any_order():
    rows = [[1, 2], [3, -4], [0, 0]]
    env = scripted(Dict(others=EntityList(3, 2), own=TWO), obs={"others": rows, "own": 1})
    others, own = map(torch.as_tensor, env.reset())
    assert others.tolist() == [rows]
    network = NetworkBody(env.spec.observation_specs, NetworkSettings())
    encoding, _ = network([others, own])
    assert torch.allclose(network([others[:, [2, 1, 0]], own])[0], encoding, atol=1e-5)
    assert not torch.allclose(network([others[:, [0, 2, 2]], own])[0], encoding, atol=1e-5)


@pytest.mark.parametrize(
    ("space", "branches", "continuous", "discrete", "expected"),
    [
        (Discrete(3, start=-1), (3,), [], [0], -1),
        (MultiDiscrete([[2, 3]], start=[[10, 20]]), (2, 3), [], [1, 2], [[11, 22]]),
        (MultiBinary(2), (2, 2), [], [1, 0], [1, 0]),
        (Box(np.float32([0, -4, 1]), np.float32([10, 0, 2])), (), [-1, 0.5, 7], [], [0, -1, 2]),
        (Box(0, 4, (2, 1)), (), [0, 1], [], [[2], [4]]),
        (Box(0, 4, ()), (), [0.5], [], 3),
        (Box(0, 10, (2,), np.int64), (), [0.15, -0.99], [], [6, 0]),
    ],
)
def test_actions(space, branches, continuous, discrete, expected):
    env = scripted(action_space=space)
    assert tuple(env.spec.action_spec) == (len(continuous), branches)
    env.reset()
    env.step(np.array([continuous], np.float32), np.array([discrete], np.int32))
    action = env.envs[0].unwrapped.action
    assert action in space
    assert np.array_equal(action, expected)


def test_nested_actions_are_hybrid():
    decoder = ActionDecoder(
        Dict(a=Discrete(2), b=Tuple([Box(0, 2, (1,)), Discrete(3, start=1)]), c=Box(-8, 8, (1,)))
    )
    assert tuple(decoder.spec) == (2, (2, 3))
    actions = decoder.decode(np.array([[1, 0.5], [-1, 0]]), np.array([[1, 0], [0, 2]]))
    assert actions == [{"a": 1, "b": (2, 1), "c": 4}, {"a": 0, "b": (0, 3), "c": 0}]


@given(st.floats(-1e6, 1e6, width=32), st.floats(1, 1e6, width=32), st.floats(-3, 3, width=32))
def test_box_actions_are_linear_and_stay_in_bounds(low, span, unit):
    space = Box(low, low + span, (1,))
    (action,) = ActionDecoder(space).decode(np.float32([[unit]]), np.zeros((1, 0)))
    assert action in space
    expected = np.interp(unit, [-1, 1], [space.low[0], space.high[0]])
    assert action[0] == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_endings_deliver_the_final_observation_and_success():
    env = build(Counter, agents=3)
    env.reset()
    first, second, third = act(env, [0, 0, 0]), act(env, [0, 1, 0]), act(env, [0, 0, 1])
    assert first.obs[0].tolist() == [[1], [1], [1]]
    assert first.final_obs[0].shape == (0, 1) and first.stats == {}
    assert second.ended.tolist() == [False, True, False] and not second.interrupted.any()
    assert second.final_obs[0].tolist() == [[2]] and second.obs[0].tolist() == [[2], [0], [2]]
    assert third.ended.tolist() == [True, False, True]
    assert third.interrupted.tolist() == [True, False, False]  # Winning at the limit is terminal.
    assert third.final_obs[0].tolist() == [[3], [3]] and third.reward.tolist() == [0.5] * 3
    assert third.stats == {"Gym/Success": [0, 1]}


def test_cartpole_matches_gymnasium_with_its_arguments():
    env = catalog.make(
        "gym:CartPole-v1", 1, 3, ["max_episode_steps=12", "sutton_barto_reward=true"]
    )
    plain = gymnasium.make("CartPole-v1", max_episode_steps=12, sutton_barto_reward=True)
    assert np.array_equal(env.reset()[0][0], plain.reset(seed=agent_seed(3, 0))[0])
    endings = set()
    for action in [0, 1] * 12 + [1] * 24:
        step = act(env, [action])
        obs, reward, terminated, truncated, _ = plain.step(action)
        assert (step.reward[0], step.ended[0], step.stats) == (reward, terminated or truncated, {})
        if step.ended[0]:
            assert np.array_equal(step.final_obs[0][0], obs)
            endings.add((terminated, step.interrupted[0]))
            obs, _ = plain.reset()
        assert np.array_equal(step.obs[0][0], obs)
    assert endings == {(True, False), (False, True)}


def test_seeds_repeat_and_differ_by_agent_worker_and_episode():
    def starts(seed):
        env = catalog.make("gym:CartPole-v1", 4, seed)
        return np.concatenate([env.reset()[0], env.reset()[0]])

    assert np.array_equal(starts(1), starts(1))
    assert len(np.unique(np.concatenate([starts(seed) for seed in (-1, 0, 1, 2)]), axis=0)) == 32
    assert agent_seed(0, catalog.MAX_AGENTS - 1) < agent_seed(1, 0)


class Painter(Counter):
    """Prepares its picture in the constructor, as many environments do."""

    def __init__(self, render_mode=None, picture=None):
        super().__init__()
        self.render_mode, self.picture = render_mode, picture if render_mode else None

    def render(self):
        return 1 / 0 if self.picture is ZeroDivisionError else self.picture


class OldPainter(Counter):
    """Takes no `render_mode`."""

    def render(self):
        return np.full((2, 3, 3), 51, np.uint8)


def painted(kind, mode, **arguments):
    id = f"Painter{next(_serial)}-v0"
    gymnasium.register(
        id,
        type("Painted", (kind,), {"metadata": {"render_modes": ["human", mode]}}),
        kwargs=arguments,
        disable_env_checker=True,
    )
    env = catalog.make(f"gym:{id}", 1, 0)
    assert env.enable_rendering(0)
    env.reset()
    return env.render(0)


def test_only_the_agent_that_is_asked_for_renders_and_it_plays_the_same_task():
    env, plain = (catalog.make("gym:CartPole-v1", 2, 0, ["max_episode_steps=1"]) for _ in range(2))
    assert env.enable_rendering(1)
    assert np.array_equal(env.reset()[0], plain.reset()[0])
    assert env.render(0) is None and env.render(1).shape == (400, 600, 3)
    assert env.step(np.zeros((2, 0)), np.zeros((2, 1), int)).interrupted.all()
    assert not scripted().enable_rendering(0)


@pytest.mark.parametrize(
    "picture", [np.full((2, 3, 4), 51, np.uint8), np.full((2, 3), 51), np.full((2, 3, 3), 0.2)]
)
def test_any_array_that_is_rendered_becomes_rgb(picture):
    expected = painted(OldPainter, "rgb_array")
    assert np.array_equal(painted(Painter, "rgb_array", picture=picture), expected)
    assert (expected.shape, expected.dtype, expected.mean()) == ((2, 3, 3), np.uint8, 51)


def test_rendered_text_becomes_a_picture_with_coloured_letters_highlighted():
    plain, coloured, moved = (
        painted(Painter, "ansi", picture=text)
        for text in ("#.\n..", "\n\x1b[41m#\x1b[0m.\n..\n", ".#\n..")
    )
    down, right = np.nonzero((plain != coloured).any(2))
    assert down.max() <= len(plain) / 2 and right.max() <= plain.shape[1] / 2  # Only the first.
    assert plain.shape == moved.shape and not np.array_equal(plain, moved)


def test_a_failure_to_render_names_its_cause():
    with pytest.raises(EnvError, match=r"failed to render\. ZeroDivisionError"):
        painted(Painter, "rgb_array", picture=ZeroDivisionError)


def test_a_module_in_the_current_directory_registers_its_environment(tmp_path, monkeypatch):
    (tmp_path / "my_tasks.py").write_text(
        "import gymnasium\n"
        "gymnasium.register('mine/Pole-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [directory for directory in sys.path if directory])
    assert catalog.make("gym:my_tasks:mine/Pole-v0", 2, 0).reset()[0].shape == (2, 4)


def test_an_id_without_a_version_selects_the_highest():
    for version in (2, 10, 1):
        gymnasium.register(f"mine/Versioned-v{version}", Counter)
    for env_id, expected in [("mine/Versioned", 10), ("mine/Versioned-v2", 2)]:
        assert catalog.make(f"gym:{env_id}", 1, 0).envs[0].spec.version == expected
    assert catalog.make("gym:MiniGrid-Empty-5x5", 1, 0).reset()[0].shape == (1, 441)


def test_the_advice_for_a_module_that_registers_nothing_on_import_works(tmp_path, monkeypatch):
    (tmp_path / "lazy_tasks.py").write_text(
        "import gymnasium\n"
        "def register_tasks():\n"
        "    gymnasium.register('Lazy-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n"
    )
    (tmp_path / "eager_tasks.py").write_text("import lazy_tasks\nlazy_tasks.register_tasks()\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(EnvError, match=r"lazy_tasks.py did not register 'Lazy-v0'") as error:
        catalog.make("gym:lazy_tasks:Lazy-v0", 1, 0)
    assert "top level" in str(error.value) and "gym:MODULE:ID" not in str(error.value)
    assert catalog.make("gym:eager_tasks:Lazy-v0", 1, 0).reset()[0].shape == (1, 4)


@pytest.mark.parametrize(
    ("id", "args", "message"),
    [
        ("Cartpole", [], "Did you mean 'CartPole-v"),
        ("", [], "no environment ''"),
        ("no_such_module:Task-v0", [], "missing: No module named 'no_such_module'"),
        ("LunarLander-v3", [], "missing: Box2D is not installed"),
        ("CartPole-v1", ["gravity=3"], "unexpected keyword argument 'gravity'"),
        ("CartPole-v1", ["gravity"], "key=value"),
        ("CartPole-v1", ["resize_images=42x42"], "must be a number of pixels"),
        ("FrozenLake-v1", ["map_name=9x9"], "with --env-args map_name=9x9: KeyError"),
    ],
)
def test_bad_requests(monkeypatch, id, args, message):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(EnvError, match=message):
        catalog.make(f"gym:{id}", 2, 0, args)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observation_space": Dict(order=Text(5))}, r"observation space\['order'\] is a Text"),
        ({"observation_space": Dict()}, "is empty"),
        ({"observation_space": Discrete(10**12)}, "1,000,000,000,000 values"),
        ({"action_space": Sequence(TWO)}, "action space is a Sequence"),
        ({"action_space": Box(0, np.inf, (2,))}, "unbounded"),
        ({"action_space": Box(np.finfo(np.float32).min, 0, (1,))}, "unbounded"),
        ({"action_space": Box(-1, np.finfo(np.float64).max, (1,), np.float64)}, "unbounded"),
        ({"action_space": Box(0, np.iinfo(np.int32).max, (1,), np.int32)}, "unbounded"),
        ({"action_space": Box(-np.inf, np.inf, (1,), np.int8)}, "unbounded"),
        ({"observation_space": Box(0, 1, (2, 3)), "obs": np.zeros((3, 2))}, r"shape \(3, 2\)"),
        ({"obs": -1}, "not in its space Discrete"),
        ({"observation_space": Box(0, 1, (3,)), "obs": [0]}, r"has shape \(1,\)"),
        ({"observation_space": EntityList(3, 2), "obs": [[1, 2]]}, r"has shape \(1, 2\)"),
        ({"observation_space": Box(0, 1, (1,)), "obs": [np.nan]}, "NaN"),
    ],
)
def test_unsupported_spaces_and_faulty_observations(arguments, message):
    with pytest.raises(EnvError, match=message):
        scripted(**arguments)


def test_a_reward_that_is_not_a_number_stops_the_run():
    env = scripted(reward=np.nan)
    env.reset()
    with pytest.raises(EnvError, match="reward nan"):
        act(env, [0])
