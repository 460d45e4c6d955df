"""The game of Pyramids: press the switch, knock down the bricks that appear, touch the gold one."""

import numpy as np
from numba import njit

from rcgvf_envs.arena.bodies import Body
from rcgvf_envs.arena.env import PLAYING, TIMED_OUT, WON
from rcgvf_envs.arena.motion import GRAVITY, collide, drive, heading, keep_out, touching
from rcgvf_envs.pyramids.bricks import tumble
from rcgvf_envs.pyramids.layout import FIRST_BRICK, FIRST_SOLID, ROOM_EDGE, SWITCH, SWITCH_ON

MAX_TICKS = 5000
GOAL_REWARD = 2.0
TURN, PUSH = 4.0, 2.0  # Degrees and m/s, per tick.


@njit(cache=True)
def advance(
    agents: np.ndarray, scenes: np.ndarray, episodes: np.ndarray, actions: np.ndarray, ticks: int
) -> np.ndarray:
    """Play `ticks` in each area. The gold brick's reward replaces the step's time penalty."""
    rewards = np.zeros(len(agents), np.float32)
    for i in range(len(agents)):
        agent, episode = agents[i], episodes[i]
        switch, solids, bricks = (
            scenes[i, SWITCH],
            scenes[i, FIRST_SOLID:SWITCH],
            scenes[i, FIRST_BRICK:],
        )
        for _ in range(ticks):
            episode.rooms |= 1 << _room(agent)
            drive(agent, actions[i], TURN, PUSH, GRAVITY)
            episode.ticks += 1
            rewards[i] -= 1 / MAX_TICKS
            if switch.tag == SWITCH_ON:
                if touching(agent, bricks[-1]):
                    episode.outcome, rewards[i] = WON, GOAL_REWARD
                tumble(bricks, agent, switch, solids)
            if touching(agent, switch):
                collide(agent, switch)
                _press(switch, bricks)
            keep_out(agent, solids)
            if episode.outcome == PLAYING and episode.ticks >= MAX_TICKS:
                episode.outcome = TIMED_OUT
            if episode.outcome != PLAYING:
                break
    return rewards


@njit(cache=True)
def sense(agents: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """The vector sensor: whether the switch is on, then the velocity as (right, up, forward)."""
    vectors = np.zeros((len(agents), 4), np.float32)
    for i in range(len(agents)):
        agent = agents[i]
        sin, cos = heading(agent)
        vectors[i, 0] = scenes[i, SWITCH].tag == SWITCH_ON
        vectors[i, 1] = agent.vx * cos - agent.vz * sin
        vectors[i, 2] = agent.vy
        vectors[i, 3] = agent.vx * sin + agent.vz * cos
    return vectors


@njit(cache=True)
def _press(switch: Body, bricks: np.ndarray) -> None:
    if switch.tag != SWITCH_ON:
        switch.tag = SWITCH_ON
        for brick in bricks:
            brick.present = brick.moving = True


@njit(cache=True)
def _room(agent: Body) -> int:
    column = (agent.x > -ROOM_EDGE) + (agent.x > ROOM_EDGE)
    row = (agent.z > -ROOM_EDGE) + (agent.z > ROOM_EDGE)
    return 3 * row + column
