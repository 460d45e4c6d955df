"""Converts the trajectories of ML-Agents' stock trainers to segments."""

import weakref

import numpy as np
from mlagents.trainers.trajectory import Trajectory

from mlagents_rcgvf.rollouts.segments import Episode, Segment

# A trajectory continues an episode exactly when its first observation *is*, as an object, the
# one that an earlier trajectory ended on. Agent ids cannot tell: they outlive episodes, and
# curriculum resets and worker restarts send no `done`. An entry is freed when ML-Agents drops the
# observation, so destroyed agents leak no memory.
_open_episodes: dict[int, tuple[weakref.ref, Episode]] = {}


def to_segment(trajectory: Trajectory) -> Segment:
    steps = trajectory.steps
    _, episode = _open_episodes.pop(id(steps[0].obs[0]), (None, Episode()))
    if not trajectory.done_reached:
        key = id(trajectory.next_obs[0])
        reference = weakref.ref(trajectory.next_obs[0], lambda _: _open_episodes.pop(key, None))
        _open_episodes[key] = reference, episode
    return Segment(
        obs=[np.array(x) for x in zip(*(step.obs for step in steps), trajectory.next_obs)],
        continuous=np.array([step.action.continuous for step in steps]),
        discrete=np.array([step.action.discrete for step in steps]),
        reward=np.array([step.reward + step.group_reward for step in steps], np.float32),
        done_reached=trajectory.done_reached,
        interrupted=bool(trajectory.interrupted),
        episode=episode,
    )
