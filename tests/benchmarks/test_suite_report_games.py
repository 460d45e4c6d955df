"""Contract tests of the held-out games. They contain no details of any game."""

import itertools
from collections import Counter

import gymnasium
import numpy as np
import pytest

from benchmarks.suite.report.tasks import REPORT_TASKS, get_solver
from benchmarks.suite.tasks import TASKS
from rcgvf_envs import catalog

MAX_EPISODE_STEPS = 300
parametrize_tasks = pytest.mark.parametrize("name", REPORT_TASKS)


def make_batch(name, agent_count=1, seed=0):
    return catalog.make(REPORT_TASKS[name].env, agent_count, seed, REPORT_TASKS[name].args)


def make_random_policy(env):
    """Return a policy that draws from presampled actions, since `Space.sample` is slow."""
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)]
    indices = iter(np.random.default_rng(0).integers(len(actions), size=100_000).tolist())
    return lambda _: actions[next(indices)]


def compute_success_rate(batch, policy, min_episodes, min_steps=0):
    (env,) = batch.envs
    success_count = episode_count = step_count = 0
    while episode_count < min_episodes or step_count < min_steps:
        env.reset(seed=episode_count)
        episode_count += 1
        for _ in range(MAX_EPISODE_STEPS):
            step_count += 1
            _, reward, terminated, truncated, info = env.step(policy(env))
            if terminated or truncated:
                break
        assert terminated or truncated
        is_success = batch._success(reward, terminated, info)
        assert is_success is not None
        success_count += is_success
    return success_count / episode_count


def encode_action(action):
    """Return the continuous and the discrete batch of one agent for a Gymnasium action."""
    continuous, discrete = action if isinstance(action, tuple) else (action, action)
    return np.reshape(continuous, (1, -1)), np.reshape(discrete, (1, -1))


def test_labels_meet_coverage_quotas():
    tasks = REPORT_TASKS.values()
    sensors = Counter(task.sensor for task in tasks)
    actions = Counter(task.actions for task in tasks)
    assert len(tasks) == 12
    genres = {task.genre for task in tasks}
    assert genres >= {"vehicles", "platformers", "pushing", "crafting", "combat"}
    assert sum(task.has_death_penalty for task in tasks) >= 4
    assert sum(task.has_distractor for task in tasks) >= 4
    assert sum(task.is_dense for task in tasks) >= 2
    assert sum(task.is_third_party for task in tasks) >= 3
    assert sensors["rays"] >= 1 and sensors["camera"] == 2
    assert actions["continuous"] + actions["hybrid"] >= 3
    assert actions["hybrid"] >= 1 and actions["branched"] >= 1


@parametrize_tasks
def test_suite_lists_task_in_report_half(name):
    task = TASKS[name]
    assert (task.half, task.env, task.steps) == ("report", REPORT_TASKS[name].env, 250_000)


@parametrize_tasks
def test_labels_match_behavior_spec(name):
    task, spec = REPORT_TASKS[name], make_batch(name).spec
    continuous_size, branches = spec.action_spec
    if continuous_size:
        assert task.actions == ("hybrid" if branches else "continuous")
    else:
        assert task.actions == ("branched" if len(branches) > 1 else "discrete")
    shapes = [sensor.shape for sensor in spec.observation_specs]
    assert max(map(len, shapes)) == {"camera": 3, "entities": 2}.get(task.sensor, 1)
    if task.sensor == "camera":
        ((channel_count, height, width),) = shapes
        assert channel_count == 3 and 20 <= height == width <= 32


@parametrize_tasks
def test_solver_success_rate_is_at_least_95_percent(name):
    assert compute_success_rate(make_batch(name), get_solver(name), 20) >= 0.95


@parametrize_tasks
def test_solver_can_succeed_with_30_percent_random_actions(name):
    batch, solver, rng = make_batch(name), get_solver(name), np.random.default_rng(0)
    random_policy = make_random_policy(batch.envs[0])

    def get_noisy_action(env):
        return random_policy(env) if rng.random() < 0.3 else solver(env)

    assert compute_success_rate(batch, get_noisy_action, 10) > 0


@parametrize_tasks
def test_random_success_rate_is_under_1_percent(name):
    batch = make_batch(name)
    policy = make_random_policy(batch.envs[0])
    assert compute_success_rate(batch, policy, min_episodes=200, min_steps=40_000) < 0.01


@parametrize_tasks
def test_bridge_reports_solver_success(name):
    batch, solver = make_batch(name), get_solver(name)
    batch.reset()
    steps = (batch.step(*encode_action(solver(batch.envs[0]))) for _ in itertools.count())
    assert next(step for step in steps if step.ended[0]).stats == {"Gym/Success": [1]}


@parametrize_tasks
def test_seed_determines_initial_states_and_trajectories(name):
    def collect_trajectory(seed):
        batch = make_batch(name, 3, seed)
        policy, arrays = make_random_policy(batch.envs[0]), batch.reset()
        for _ in range(MAX_EPISODE_STEPS + 1):
            step = batch.step(*(rows.repeat(3, 0) for rows in encode_action(policy(None))))
            arrays += [*step.obs, step.reward]
        return [array.tobytes() for array in arrays]

    trajectory = collect_trajectory(1)
    assert collect_trajectory(1) == trajectory
    assert make_batch(name, 3, 2).reset()[0].tobytes() != trajectory[0]


@parametrize_tasks
def test_observations_and_solver_actions_are_in_their_spaces(name):
    env = gymnasium.make(REPORT_TASKS[name].env.removeprefix("gym:"))
    solver = get_solver(name)
    for policy in solver, make_random_policy(env):
        observation, _ = env.reset(seed=0)
        assert observation in env.observation_space
        terminated = truncated = False
        while not (terminated or truncated):
            action = policy(env)
            assert action in env.action_space
            observation, _, terminated, truncated, _ = env.step(action)
            assert observation in env.observation_space
