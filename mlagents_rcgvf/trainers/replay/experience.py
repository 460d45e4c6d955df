"""Stores the segments of a behavior with all that their replay needs, and samples them."""

from collections.abc import Sequence
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from mlagents_rcgvf.rollouts.demonstrations import Demonstration
from mlagents_rcgvf.rollouts.replay_buffer import STORED_EPISODE, ReplayBuffer, ReplaySegment
from mlagents_rcgvf.rollouts.segments import Episode, split_by_episode_order
from mlagents_rcgvf.signals.replay_mixer import ReplayRewardMixer
from mlagents_rcgvf.trainers.common.collector import Rollout
from mlagents_rcgvf.trainers.common.distribution import ACTION_SCALE
from mlagents_rcgvf.trainers.common.transitions import to_tensor
from mlagents_rcgvf.trainers.replay.batch import ReplayBatch, create_replay_batch
from mlagents_rcgvf.trainers.replay.networks import ReplayNetworks

RECENT_SHARE, ELITE_SHARE = 0.35, 0.15
DEMONSTRATION_SHARE = 0.25
UNKNOWN_LOG_PROB = -1e9  # A recorded action never cuts a trace.


def convert_rollout(rollout: Rollout, critic_memory_size: int) -> ReplaySegment:
    return ReplaySegment(
        rollout.obs,
        rollout.continuous,
        rollout.discrete,
        rollout.reward,
        rollout.done_reached,
        rollout.interrupted,
        rollout.episode,
        log_prob=rollout.log_probs.sum(1),
        action_mask=np.concatenate([rollout.action_mask, rollout.next_action_mask[None]]),
        memory=np.pad(rollout.memory[0], (0, critic_memory_size)),
    )


def split_demonstration(
    episode: Demonstration, segment_length: int, memory_size: int
) -> list[ReplaySegment]:
    masks = np.concatenate([episode.action_mask, episode.action_mask[-1:]])
    return [
        ReplaySegment(
            [obs[start : stop + 1] for obs in episode.obs],
            episode.continuous[start:stop] * ACTION_SCALE,
            episode.discrete[start:stop],
            episode.reward[start:stop],
            episode.done_reached and stop == len(episode),
            episode.interrupted and stop == len(episode),
            episode.episode,
            log_prob=np.full(stop - start, UNKNOWN_LOG_PROB, np.float32),
            action_mask=masks[start : stop + 1],
            memory=np.zeros(memory_size, np.float32),
            is_demonstration=True,
        )
        for start, stop in pairwise([*range(0, len(episode), segment_length), len(episode)])
    ]


class Experience:
    def __init__(self, buffer: ReplayBuffer, networks: ReplayNetworks, mixer: ReplayRewardMixer):
        self.buffer = buffer
        self.demonstrations = ReplayBuffer(np.inf, np.inf)
        self._networks, self._mixer = networks, mixer
        self._last_ids: WeakKeyDictionary[Episode, int] = WeakKeyDictionary()
        self._critic_memories: WeakKeyDictionary[Episode, np.ndarray] = WeakKeyDictionary()

    def add(self, segments: Sequence[ReplaySegment], step: int) -> None:
        """An episode's segments must come in order."""
        for batch in split_by_episode_order(segments):
            self._mixer.record_segments(batch, step)
            if self._networks.critic.memory_size:
                self._store_critic_memories(batch)
            for segment in batch:
                episode, segment.episode = segment.episode, STORED_EPISODE
                segment.previous_id = self._last_ids.get(episode, -1)
                self._select_buffer(segment).add(segment)
                self._last_ids[episode] = segment.id

    def sample(self, step_count: int, rng: np.random.Generator) -> ReplayBatch:
        segments = []
        if self.demonstrations.segments:
            recorded_count = round(DEMONSTRATION_SHARE * step_count)
            segments = self.demonstrations.sample(recorded_count, 0, 0, rng)
            step_count -= recorded_count
        segments += self.buffer.sample(step_count, RECENT_SHARE, ELITE_SHARE, rng)
        predecessors = {
            index: previous
            for index, segment in enumerate(segments if self._networks.critic.memory_size else ())
            if (previous := self._select_buffer(segment).segments.get(segment.previous_id))
        }
        return create_replay_batch(segments, predecessors, self._networks)

    def _select_buffer(self, segment: ReplaySegment) -> ReplayBuffer:
        return self.demonstrations if segment.is_demonstration else self.buffer

    def _store_critic_memories(self, segments: Sequence[ReplaySegment]) -> None:
        """The policy records the actors' memories. The critic's is computed here."""
        size = self._networks.critic.memory_size
        for segment in segments:
            segment.memory[-size:] = self._critic_memories.get(segment.episode, 0)
        initial = to_tensor(np.stack([segment.memory for segment in segments]))
        final = self._networks.advance_memory(segments, initial)[:, -size:].cpu().numpy()
        self._critic_memories.update((s.episode, x.copy()) for s, x in zip(segments, final))
