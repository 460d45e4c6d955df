"""Synthetic segments for tests of the replay buffer."""

import numpy as np

from mlagents_rcgvf.rollouts.replay_buffer import STORED_EPISODE, ReplaySegment


def create_segment(rewards, seed=0, **fields):
    rng, length = np.random.default_rng(seed), len(rewards)
    defaults = {
        "obs": [
            rng.random((length + 1, 3), np.float32),
            rng.integers(256, size=(length + 1, 1, 2, 2), dtype=np.uint8),
        ],
        "continuous": rng.random((length, 1), np.float32),
        "discrete": rng.integers(3, size=(length, 1)),
        "reward": np.array(rewards, np.float32),
        "episode": STORED_EPISODE,
        "log_prob": -rng.random(length, np.float32),
        "action_mask": rng.random((length + 1, 3)) < 0.2,
        "memory": rng.random(6, np.float32),
        "records": {"state": rng.random(5, np.float32), "bonus": rng.random(length, np.float32)},
    }
    return ReplaySegment(**defaults | fields)


def add_episode(buffer, rewards, segment_length=32, interrupted=False):
    """Return the ids of the episode's segments."""
    ids = [-1]
    for start in range(0, len(rewards), segment_length):
        done = start + segment_length >= len(rewards)
        segment = create_segment(
            rewards[start : start + segment_length],
            seed=buffer.next_id,
            done_reached=done,
            interrupted=done and interrupted,
            previous_id=ids[-1],
        )
        buffer.add(segment)
        ids.append(segment.id)
    return ids[1:]
