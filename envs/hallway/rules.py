"""The game of Hallway: see the cue, remember it, and touch the goal with the same symbol."""

import numpy as np
from numba import njit

from rcgvf_envs.arena.env import LOST, PLAYING, TIMED_OUT, WON
from rcgvf_envs.arena.motion import GRAVITY, drive, footprints_overlap, keep_out
from rcgvf_envs.hallway.layout import CUE, O_CUE, O_GOAL

MAX_TICKS = 3000
RIGHT_REWARD, WRONG_REWARD = 1.0, -0.1
TURN, PUSH = 3.0, 1.5  # Degrees and m/s, per tick.
HEAVY = 2 * GRAVITY  # The scene doubles gravity.


@njit(cache=True)
def advance(
    agents: np.ndarray, scenes: np.ndarray, episodes: np.ndarray, actions: np.ndarray, ticks: int
) -> np.ndarray:
    """Play `ticks` in each area. A goal's reward replaces the step's time penalty."""
    rewards = np.zeros(len(agents), np.float32)
    for i, episode in enumerate(episodes):
        agent, scene = agents[i], scenes[i]
        for _ in range(ticks):
            drive(agent, actions[i], TURN, PUSH, HEAVY)
            keep_out(agent, scene[CUE:])
            episode.ticks += 1
            rewards[i] -= 1 / MAX_TICKS
            if episode.ticks >= MAX_TICKS:
                episode.outcome = TIMED_OUT
            for goal in scene[:CUE]:
                if footprints_overlap(agent, goal):
                    right = (goal.tag == O_GOAL) == (scene[CUE].tag == O_CUE)
                    episode.outcome = WON if right else LOST
                    rewards[i] = RIGHT_REWARD if right else WRONG_REWARD
            if episode.outcome != PLAYING:
                break
    return rewards
