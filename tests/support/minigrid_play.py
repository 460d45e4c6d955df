"""Plays the bridge and plain minigrid side by side, and compares everything they return."""

from collections import Counter, deque

import gymnasium
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC

from rcgvf_envs import catalog
from rcgvf_envs.gym.bridge import agent_seed
from rcgvf_envs.gym.minigrid.coding import kinds_in

NO_CONTINUOUS = np.zeros((0, 0), np.float32)
CODES = {  # minigrid's object and state of each kind of cell.
    "empty": (1, 0),
    "wall": (2, 0),
    "floor": (3, 0),
    "open door": (4, 0),
    "closed door": (4, 1),
    "locked door": (4, 2),
    "key": (5, 0),
    "ball": (6, 0),
    "box": (7, 0),
    "goal": (8, 0),
    "lava": (9, 0),
}
AHEAD = [tuple(vector.tolist()) for vector in DIR_TO_VEC]


def one_hot(image, kinds):
    """The documented coding, written independently of the bridge's."""
    cells = image.reshape(-1, 3)
    kind = (cells[:, None, ::2] == [CODES[name] for name in kinds]).all(-1)
    assert (kind.sum(1) == (cells[:, 0] > 0)).all(), "a visible cell has no kind"
    colour = (cells[:, 1:2] == np.arange(6)) & (cells[:, :1] > 1)
    return np.hstack([kind, colour]).ravel()


def expected_sensors(task, obs, raw, panorama):
    images = [obs["image"][None]]
    if panorama:
        facing, around = task.agent_dir, []
        for task.agent_dir in (2, 3, 0, 1):
            around.append(task.gen_obs()["image"])
        task.agent_dir = facing
        images.append(np.stack(around))
    if raw:
        return [np.stack([view[..., c] for c in range(3) for view in views]) for views in images]
    return [one_hot(views, kinds_in(task)) for views in images]


def random_player(env, random):
    while True:
        yield random.integers(env.action_space.n)


def busy_player(env, random):
    """Walks to one thing after another, and opens it, takes it or steps on it."""
    task = env.unwrapped
    while True:
        routes = _find_routes(task)
        targets = [cell for cell in routes if _is_target(task, task.grid.get(*cell))]
        if not targets or random.random() < 0.1:
            yield from random.integers(env.action_space.n, size=3)
            continue
        cell = targets[random.integers(len(targets))]
        thing = task.grid.get(*cell)
        if thing.can_pickup() and task.carrying:
            yield from (random.choice([Actions.left, Actions.forward]), Actions.drop)
            continue
        yield from routes[cell]
        if thing.type == "goal":
            yield Actions.forward
        elif thing.type == "door" or (thing.type == "box" and random.random() < 0.7):
            yield Actions.toggle
        else:
            yield Actions.pickup


def _is_target(task, thing):
    holds_key = task.carrying and task.carrying.type == "key"
    if thing.type == "door":
        fits = holds_key and task.carrying.color == thing.color
        return fits if thing.is_locked else not thing.is_open
    return thing.type == "goal" or thing.can_pickup()


def _find_routes(task):
    """For each object in reach, the shortest list of actions that leaves the agent facing it."""
    start = (*map(int, task.agent_pos), int(task.agent_dir))
    paths, queue, routes = {start: []}, deque([start]), {}
    while queue:
        x, y, facing = pose = queue.popleft()
        front = x + AHEAD[facing][0], y + AHEAD[facing][1]
        thing = task.grid.get(*front)
        moves = {Actions.left: (x, y, (facing - 1) % 4), Actions.right: (x, y, (facing + 1) % 4)}
        if thing:
            routes.setdefault(front, paths[pose])
        if not thing or (thing.can_overlap() and thing.type in ("door", "floor")):
            moves[Actions.forward] = (*front, facing)
        for action, reached in moves.items():
            if reached not in paths:
                paths[reached] = [*paths[pose], action]
                queue.append(reached)
    return routes


def compare(id, players, steps, raw=False, panorama=False, **arguments):
    """Assert that bridge and minigrid agree, one agent a player; count what happened."""
    options = {"view": "raw" if raw else "one_hot", "panorama": panorama, **arguments}
    bridge = catalog.make(f"gym:{id}", len(players), 5, [f"{k}={v}" for k, v in options.items()])
    plain = [gymnasium.make(id, **arguments) for _ in players]
    random, seen = np.random.default_rng(0), Counter()

    def check(sensors, row, env, obs):
        expected = expected_sensors(env.unwrapped, obs, raw, panorama)
        assert len(sensors) == len(expected)
        for batch, expected_row in zip(sensors, expected):
            assert batch.dtype == np.float32
            assert np.array_equal(batch[row], expected_row)

    first = bridge.reset()
    for agent, env in enumerate(plain):
        check(first, agent, env, env.reset(seed=agent_seed(5, agent))[0])
    playing = [player(env, random) for player, env in zip(players, plain)]
    for _ in range(steps):
        actions = [int(next(player)) % plain[0].action_space.n for player in playing]
        step = bridge.step(NO_CONTINUOUS, np.array(actions, np.int32)[:, None])
        successes = []
        for agent, (env, action) in enumerate(zip(plain, actions)):
            task = env.unwrapped
            front, held = task.grid.get(*task.front_pos), task.carrying
            door_state = front.encode()[2] if front and front.type == "door" else 0
            obs, reward, terminated, truncated, _ = env.step(action)
            seen["opened"] += bool(door_state and front.is_open)
            seen["unlocked"] += door_state == 2 and front.is_open
            seen["carried"] += task.carrying is not None
            seen["dropped"] += held is not None and task.carrying is None
            assert step.reward[agent] == np.float32(reward)
            assert step.ended[agent] == (terminated or truncated)
            assert step.interrupted[agent] == (truncated and not terminated)
            if terminated or truncated:
                check(step.final_obs, len(successes), env, obs)
                successes.append(float(reward > 0))
                seen.update(ended=1, won=int(reward > 0), interrupted=int(not terminated))
                obs, _ = env.reset()
                playing[agent] = players[agent](env, random)
            check(step.obs, agent, env, obs)
        assert step.stats.get("Gym/Success", []) == successes
        assert all(len(batch) == len(successes) for batch in step.final_obs)
    return seen
