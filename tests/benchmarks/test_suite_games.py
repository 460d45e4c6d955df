import itertools
import math

import numpy as np
import pytest
from gymnasium import spaces
from minigrid_play import busy_player

from benchmarks.suite.rewards import SCHEMES
from benchmarks.suite.sensors import NOISE_AMPLITUDE, TAG_COLORS, TAG_COUNT
from benchmarks.suite.tasks import TASKS
from benchmarks.suite.tiles import FLOOR, GOAL, ITEM, WALL
from benchmarks.suite.tune_games import Causeway, KeyAndDoor, Orchard
from rcgvf_envs import catalog

SENSORS = {"positions", "one_hot", "rays", "top_down", "first_person", "stacked", "entities"}
TUNE_TASKS = {name: task for name, task in TASKS.items() if task.half == "tune"}


def make_task_env(name, agents=1, seed=0):
    return catalog.make(TASKS[name].env, agents, seed, TASKS[name].args)


def list_actions(space):
    if isinstance(space, spaces.Box):
        return list(np.float32(list(itertools.product((-1, 0, 1), repeat=2))))
    if isinstance(space, spaces.MultiDiscrete):
        return list(np.array(list(np.ndindex(*space.nvec))))
    return list(range(space.n))


def search_actions(start, actions, advance_state, get_state_key):
    """Return winning actions by breadth-first search, deduplicated by `get_state_key`."""
    queue, seen = [(start, [])], set()
    for state, path in queue:
        before = get_state_key(state)
        for action in actions:
            after = object.__new__(type(state))
            vars(after).update(
                (key, value.copy() if isinstance(value, np.ndarray) else value)
                for key, value in vars(state).items()
            )
            for repeat_count in range(1, 5):  # One step may not change the key.
                is_success, is_done = advance_state(after, action)
                if is_success:
                    return path + [action] * repeat_count
                if is_done or (key := get_state_key(after)) != before:
                    break
            if not is_done and key not in seen:
                seen.add(key)
                queue.append((after, path + [action] * repeat_count))
    raise AssertionError("No action sequence reaches a success state.")


def solve_tile_game(game):
    """Return a winning action sequence for a subclass of `Game`."""

    def advance_state(game, action):
        _, terminated, truncated = game.advance_state(action)
        return game.is_success, terminated or truncated

    def get_state_key(game):
        heading = round(game.heading * 6 / math.pi) % 12
        speeds = (round(2 * speed) for speed in game.get_velocities())
        position = (int(game.x * 1.3), int(game.y * 1.3))
        return *position, heading, *speeds, *game.get_flags(), game.tiles.tobytes()

    return search_actions(game, list_actions(game.action_space), advance_state, get_state_key)


def solve_sparse_game(game, get_state_key):
    """Return a winning action sequence for a game that rewards only success."""

    def advance_state(game, action):
        _, reward, terminated, *_ = game.step(action)
        return reward > 0, terminated

    return search_actions(game, list_actions(game.action_space), advance_state, get_state_key)


def make_feedback_solver(policy):
    return lambda game: (policy(*game.state) for _ in itertools.count())


def steer_to_goal(game):
    while True:
        y, x = np.argwhere(game.tiles == GOAL).mean(0) + 0.5
        error = math.remainder(math.atan2(y - game.y, x - game.x) - game.heading, math.tau)
        yield np.float32([np.clip(2 * error, -1, 1), 0.7])


def solve_lava_gap(game):
    left, right, forward = range(3)
    _, y = game.gap_pos
    down = [right, *[forward] * (y - 1), left]
    return [*down, *[forward] * (game.width - 3), right, *[forward] * game.height]


SOLVERS = {
    "Rally": steer_to_goal,
    "TimedMountainCar": make_feedback_solver(
        lambda x, speed: 2 * (speed > 0 or (speed == 0 and x < -0.49))
    ),
    "TimedCartPole": make_feedback_solver(
        lambda x, speed, angle, angular_velocity: int(angle + angular_velocity / 2 > 0)
    ),
    "TimedAcrobot": make_feedback_solver(
        lambda upper, lower, upper_velocity, lower_velocity: 2 * (lower_velocity > 0)
    ),
    "WideLake": lambda game: solve_sparse_game(game, lambda game: game.s),
    "MiniGrid-DoorKey-8x8": lambda game: busy_player(game, np.random.default_rng(0)),
    "MiniGrid-LavaGapS6": solve_lava_gap,
    "Room": lambda game: [0, 1] * 11,
    "Puck": lambda game: np.float32([(1, 0)] * 18 + [(0, 1)] * 16 + [(-1, 0)] * 20),
    "Arm": lambda game: solve_sparse_game(game, lambda game: tuple((game.state * 3).round())),
}


def test_halves_have_disjoint_games():
    report_games = {task.game for task in TASKS.values() if task.half == "report"}
    assert len(TUNE_TASKS) == 23 and len(report_games) == 12
    assert report_games.isdisjoint(task.game for task in TUNE_TASKS.values())


def test_tune_half_covers_all_rewards_sensors_and_actions():
    tasks = TUNE_TASKS.values()
    assert {task.reward for task in tasks} == set(SCHEMES)
    assert {task.sensor for task in tasks} == SENSORS
    assert {task.actions for task in tasks} == {"discrete", "continuous"}


@pytest.mark.parametrize("name", TUNE_TASKS)
def test_random_episode_is_deterministic_and_reports_success_stat(name):
    def collect_observations(seed):
        env, rng = make_task_env(name, seed=seed), np.random.default_rng(0)
        size, branches = env.spec.action_spec
        assert TASKS[name].actions == ("continuous" if size else "discrete")
        frames = [env.reset()]
        for _ in range(200):
            step = env.step(rng.uniform(-1, 1, (1, size)), rng.integers(branches)[None])
            frames.append(step.obs)
            if step.ended[0]:
                assert step.stats == {"Gym/Success": [0]}
                return np.concatenate([batch.ravel() for frame in frames for batch in frame])
        raise AssertionError("The episode exceeded 200 steps.")

    first = collect_observations(1)
    assert np.array_equal(collect_observations(1), first)
    same_start = TASKS[name].game in ("Puck", "Arm", "WideLake", "Crate")
    assert np.array_equal(collect_observations(2), first) == same_start


@pytest.mark.parametrize("name", TUNE_TASKS)
def test_solver_reaches_success(name):
    env = make_task_env(name)
    env.reset()
    for action in SOLVERS.get(TASKS[name].game, solve_tile_game)(env.envs[0].unwrapped):
        row = np.reshape(action, (1, -1))
        step = env.step(row, row)
        if step.ended[0]:
            break
    assert step.stats == {"Gym/Success": [1]}


def reset_game(game):
    game.reset(seed=0)
    return game


def run_episode(game, actions):
    """Return (episode return, terminated, truncated, is_success)."""
    total = 0
    for action in actions:
        _, reward, terminated, truncated, info = game.step(action)
        total += reward
        if terminated or truncated:
            return pytest.approx(total), terminated, truncated, info["is_success"]
    raise AssertionError("The episode did not end.")


@pytest.mark.parametrize(
    ("reward", "success_reward", "step_reward"),
    [
        ("sparse", 1, 0),
        ("large", 100, -0.1),
        ("tiny", 0.01, 0),
        ("penalty", 0, -0.01),
        ("survival", 1, 0.001),
    ],
)
def test_success_and_timeout_returns(reward, success_reward, step_reward):
    game = reset_game(KeyAndDoor(reward=reward))
    path = solve_tile_game(game)
    assert run_episode(game, path) == (success_reward + step_reward * len(path), True, False, True)
    terminates_on_timeout = reward == "survival"
    timeout_result = run_episode(reset_game(game), itertools.repeat(1))
    assert timeout_result == (
        step_reward * game.MAX_STEPS,
        terminates_on_timeout,
        not terminates_on_timeout,
        False,
    )


def test_exit_tiles_require_nonzero_exit_reward():
    path = [2, 3] * KeyAndDoor.MAX_STEPS
    assert run_episode(reset_game(KeyAndDoor(reward="exit")), path) == (0.1, True, False, False)
    assert run_episode(reset_game(KeyAndDoor()), path) == (0, False, True, False)


def test_hazard_coin_and_progress_rewards():
    east = itertools.repeat(np.float32([1, 0]))
    assert run_episode(reset_game(Causeway("hazards")), east) == (-1, True, False, False)
    game = reset_game(Orchard("collectables"))
    assert run_episode(game, solve_tile_game(game)) == (1.4, True, False, True)
    game = reset_game(Causeway("dense"))
    path, tiles = solve_tile_game(game), 22
    assert run_episode(game, path) == (1 + 0.03 * tiles - 0.001 * len(path), True, False, True)


def observe_from_pose(sensor, x, y, heading=0.0):
    game = reset_game(KeyAndDoor(sensor=sensor, turns=True))
    game.x, game.y, game.heading = x, y, heading
    return game.sensor.get_observation(game)


@pytest.mark.parametrize(
    ("x", "y", "heading", "tag", "distance"),
    [(4.5, 3.5, 0, ITEM, 0.55), (3.5, 3.5, -math.pi / 2, WALL, 0.25), (1.5, 4.5, 0, FLOOR, 1)],
)
def test_center_ray_returns_tag_and_distance(x, y, heading, tag, distance):
    ray = observe_from_pose("rays", x, y, heading)[:-1].reshape(7, -1)[3]
    assert ray == pytest.approx([*np.eye(TAG_COUNT)[tag], distance])


def test_cameras_render_tag_colors_with_bounded_noise():
    top_down, first_person = (
        observe_from_pose("top_down", 4, 5),
        observe_from_pose("first_person", 7.5, 11),
    )
    for patch, color in [
        (top_down[20:24, 20:24], TAG_COLORS[GOAL]),
        (top_down[9:11, 7:9], 255 - NOISE_AMPLITUDE),
        (first_person[6:22, 10:18], TAG_COLORS[GOAL]),
    ]:
        assert NOISE_AMPLITUDE / 2 < np.abs(patch.astype(int) - color).max() <= NOISE_AMPLITUDE


def test_reset_clears_stacked_frames():
    game = reset_game(KeyAndDoor(sensor="place", stack=3))
    game.step(0)
    first, _ = game.reset()
    x, y = game.x, game.y
    assert first == pytest.approx([0] * 6 + [x, y, 0])
    assert game.step(0)[0] == pytest.approx([0, 0, 0, x, y, 0, x + 0.8, y, 0])


def test_collected_entities_are_removed_from_observation():
    game = reset_game(Orchard(sensor="entities"))
    counts = [game.step(action)[0]["things"].any(1).sum() for action in solve_tile_game(game)]
    assert list(dict.fromkeys(counts)) == [4, 3, 2, 1, 0]
