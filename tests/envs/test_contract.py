"""What ML-Agents relies on, checked for every environment that we ship."""

import hashlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from mlagents_envs.base_env import ActionTuple

from rcgvf_envs.adapter import MLAgentsEnv
from rcgvf_envs.catalog import BUILTINS, make

AGENTS = 3
# Each environment's longest episode, and whether random play ends by a time limit.
ENVIRONMENTS = {
    "builtin:pyramids": (1000, True),
    "builtin:hallway": (500, True),
    "builtin:lock": (100, False),
    "gym:CartPole-v1": (500, False),
    "gym:Pendulum-v1": (200, True),
    "gym:MiniGrid-KeyCorridorS3R3-v0": (270, True),
}
every_environment = pytest.mark.parametrize("name", ENVIRONMENTS)
every_built_in = pytest.mark.parametrize("name", [f"builtin:{name}" for name in BUILTINS])


def random_action(spec, rng):
    branches = spec.action_spec.discrete_branches
    return ActionTuple(
        rng.uniform(-1, 1, (AGENTS, spec.action_spec.continuous_size)),
        rng.integers(np.array(branches, int), size=(AGENTS, len(branches))),
    )


def rollout(env, report=None, steps=20):
    """Yields (decisions, terminals) after the reset and after each step of fixed random actions."""
    adapter, rng = MLAgentsEnv(env, report), np.random.default_rng(0)
    (behavior,) = adapter.behavior_specs
    adapter.reset()
    yield adapter.get_steps(behavior)
    for _ in range(steps):
        adapter.set_actions(behavior, random_action(env.spec, rng))
        adapter.step()
        yield adapter.get_steps(behavior)
    adapter.close()


def digest(decisions, terminals):
    arrays = [
        *decisions.obs,
        decisions.reward,
        *terminals.obs,
        terminals.reward,
        terminals.agent_id,
    ]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def fingerprint(name, seed):
    """Covers a whole episode and the start of the next."""
    steps = ENVIRONMENTS[name][0] + 2
    return [digest(*pair) for pair in rollout(make(name, AGENTS, seed), steps=steps)]


@pytest.fixture(scope="module")
def spawned():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_no_built_in_environment_is_left_out():
    assert {f"builtin:{name}" for name in BUILTINS} <= set(ENVIRONMENTS)


@every_environment
def test_steps_fit_the_spec_and_episodes_end(name):
    longest, times_out = ENVIRONMENTS[name]
    env, reports, endings = make(name, AGENTS, seed=0), {}, []
    for decisions, terminals in rollout(
        env, lambda k, v: reports.setdefault(k, []).append(v), longest
    ):
        assert decisions.agent_id.tolist() == list(range(AGENTS))
        for steps in (decisions, terminals):
            shapes = [(len(steps), *sensor.shape) for sensor in env.spec.observation_specs]
            arrays = [*steps.obs, steps.reward]
            assert [array.shape for array in arrays] == [*shapes, (len(steps),)]
            assert all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays)
        for agent in terminals:
            last, first = terminals[agent], decisions[agent]
            assert first.reward == 0
            assert not all(map(np.array_equal, last.obs, first.obs))
            endings.append((agent, last.interrupted))
    assert set(endings) == {(agent, times_out) for agent in range(AGENTS)}
    for values in reports.values():
        assert len(values) == len(endings) and all(isinstance(value, float) for value in values)


@every_environment
def test_arrays_never_change_once_handed_over(name):
    steps = rollout(make(name, AGENTS, seed=0), steps=ENVIRONMENTS[name][0] + 2)
    kept = [(pair, digest(*pair)) for pair in steps]
    assert all(digest(*pair) == at_the_time for pair, at_the_time in kept)


@every_environment
def test_a_seed_reproduces_a_run_also_in_a_spawned_process(name, spawned):
    expected = fingerprint(name, seed=5000)
    assert fingerprint(name, seed=5000) == expected
    assert spawned.submit(fingerprint, name, 5000).result(timeout=300) == expected


@every_environment
def test_no_two_agents_or_workers_see_the_same(name):
    views = []
    for seed in (5000, 5001):
        history = [
            sensor for decisions, _ in rollout(make(name, AGENTS, seed)) for sensor in decisions.obs
        ]
        views.extend(np.hstack([sensor.reshape(AGENTS, -1) for sensor in history]))
    assert not any(np.array_equal(a, b) for a, b in combinations(views, 2))


@every_built_in
def test_the_picture_shows_each_agent_at_its_position(name):
    env = make(name, AGENTS, seed=0)
    for _ in rollout(env):
        positions = env.positions()
        assert positions.shape == (AGENTS, 2) and ((positions > 0) & (positions < 1)).all()
        for agent, position in enumerate(positions):
            picture = env.render(agent)
            assert (picture.dtype, picture.shape[2], max(picture.shape)) == (np.uint8, 3, 320)
            down, right = np.nonzero((picture == (0x15, 0x65, 0xC0)).all(axis=2))
            assert [right.mean(), down.mean()] == pytest.approx(
                position * picture.shape[1::-1], abs=3
            )
