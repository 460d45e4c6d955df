"""A replay buffer of whole segments, with a memory limit, that keeps its best outcomes longest."""

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np

from mlagents_rcgvf.rollouts.segments import Episode, Segment

SEGMENT_OVERHEAD_BYTES = 2500  # Python objects, as measured with tracemalloc.
OUTCOME_GAMMA = 0.99
MIN_TAIL_DISCOUNT = 0.05  # Rewards that are discounted more do not reach a segment's outcome.
ELITE_THRESHOLD = 0.25  # From the mean outcome to the best.
MAX_PROTECTED_SHARE = 0.25  # Of the segments: elite ones that eviction skips.
EVICTION_SHARE = 0.02  # Of the capacity, freed at once.
RECENT_STEPS = 4096  # The mean age of a sample of recent segments.
MIN_ELITE_STEPS = 512  # With fewer, the elite share shrinks, which limits overfitting.

# It replaces a stored segment's episode, whose state in other objects can then be freed.
STORED_EPISODE = Episode()

INDEX_DTYPE = np.dtype(
    [
        ("id", np.int64),
        ("length", np.int64),
        ("size", np.int64),  # Bytes.
        ("reward_sum", np.float64),
        ("outcome", np.float64),  # The discounted rewards from the first step, as known so far.
        ("tail", np.float64),  # The discount of the rewards after those; 0 after termination.
    ]
)


@dataclass(kw_only=True)
class ReplaySegment(Segment):
    log_prob: np.ndarray  # [T], of the whole action under the policy that acted.
    action_mask: np.ndarray  # [T + 1, options]; true for disallowed options.
    memory: np.ndarray  # The recurrent state of the networks before the first step.
    records: dict[str, np.ndarray] = field(default_factory=dict)  # Stored by the signals.
    is_demonstration: bool = False
    id: int = -1
    previous_id: int = -1  # Of the episode's preceding segment, if any.

    @property
    def size(self) -> int:
        arrays = [x for x in vars(self).values() if isinstance(x, np.ndarray)]
        return SEGMENT_OVERHEAD_BYTES + sum(
            x.nbytes for x in (*arrays, *self.obs, *self.records.values())
        )


class ReplayBuffer:
    """A segment's outcome is the discounted reward that followed its start. Unknown rewards count
    as the mean reward, so an early end is a good outcome in a game that only has a step penalty."""

    def __init__(self, max_steps: float, max_bytes: float):
        self._max_steps, self._max_bytes = max_steps, max_bytes
        self.segments: dict[int, ReplaySegment] = {}  # By id, oldest first.
        self._index = np.zeros(1024, INDEX_DTYPE)
        self.next_id = self.step_count = self.byte_count = 0

    @property
    def index(self) -> np.ndarray:
        return self._index[: len(self.segments)]

    def add(self, segment: ReplaySegment) -> None:
        """Assigns `segment.id`, unless it has one from a saved buffer."""
        if segment.id < 0:
            segment.id = self.next_id
        self.next_id = segment.id + 1
        size, length, count = segment.size, len(segment), len(self.segments)
        if count == len(self._index):
            self._index = np.concatenate([self._index, self._index])
        outcome = float(segment.reward @ OUTCOME_GAMMA ** np.arange(length))
        tail = 0.0 if segment.terminal else OUTCOME_GAMMA**length
        self._propagate_outcome(segment.previous_id, outcome, tail)
        self._index[count] = segment.id, length, size, segment.reward.sum(), outcome, tail
        self.segments[segment.id] = segment
        self.step_count += length
        self.byte_count += size
        if self.step_count > self._max_steps or self.byte_count > self._max_bytes:
            self._evict()

    def sample(
        self, step_count: int, recent_share: float, elite_share: float, rng: np.random.Generator
    ) -> list[ReplaySegment]:
        """Return segments with about `step_count` steps: uniform, recent and elite ones."""
        index = self.index
        lengths = index["length"]
        ages = self.step_count - lengths.cumsum()
        recent, elite = np.exp(-ages / RECENT_STEPS), self._compute_merit() > 0
        weights = (
            (1 - recent_share - elite_share) / self.step_count
            + recent * (recent_share / (recent @ lengths))
            + elite * (elite_share / max(lengths[elite].sum(), MIN_ELITE_STEPS))
        )
        cumulative = weights.cumsum()
        count = max(round(step_count * cumulative[-1] / (weights @ lengths)), 1)
        points = (np.arange(count) + rng.random(count)) * (cumulative[-1] / count)  # Stratified.
        positions = cumulative.searchsorted(points).clip(max=len(index) - 1)
        return [self.segments[id] for id in index["id"][positions].tolist()]

    def remove_before(self, first_kept_id: float) -> None:
        self._remove(self.index["id"] < first_kept_id)

    def _propagate_outcome(self, id: int, outcome: float, tail: float) -> None:
        while segment := self.segments.get(id):
            entry = self._index[self._find_position(id)]
            if entry["tail"] < MIN_TAIL_DISCOUNT:
                return
            entry["outcome"] += entry["tail"] * outcome
            entry["tail"] *= tail
            id = segment.previous_id

    def _find_position(self, id: int) -> int:
        return bisect_left(self._index["id"], id, hi=len(self.segments))

    def _compute_merit(self) -> np.ndarray:
        """Return each outcome's excess over the elite threshold."""
        index = self.index
        mean_reward = index["reward_sum"].sum() / self.step_count
        outcomes = index["outcome"] + index["tail"] * (mean_reward / (1 - OUTCOME_GAMMA))
        mean, best = outcomes.mean(), outcomes.max()
        rounding = 1e-4 * abs(mean)
        return outcomes - (mean + max(ELITE_THRESHOLD * (best - mean), rounding))

    def _evict(self) -> None:
        """Remove the oldest segments, but protected ones last."""
        index, merit = self.index, self._compute_merit()
        best = np.argsort(-merit, kind="stable")[: int(MAX_PROTECTED_SHARE * len(index))]
        is_protected = np.zeros(len(index), bool)
        is_protected[best] = merit[best] > 0
        order = np.argsort(is_protected, kind="stable")
        count = max(
            index[name][order].cumsum().searchsorted(total - (1 - EVICTION_SHARE) * limit) + 1
            for name, total, limit in (
                ("length", self.step_count, self._max_steps),
                ("size", self.byte_count, self._max_bytes),
            )
        )
        is_removed = np.zeros(len(index), bool)
        is_removed[order[: min(count, len(index) - 1)]] = True
        self._remove(is_removed)

    def _remove(self, is_removed: np.ndarray) -> None:
        removed, kept = self.index[is_removed], self.index[~is_removed]
        for id in removed["id"].tolist():
            del self.segments[id]
        self._index[: len(kept)] = kept
        self.step_count, self.byte_count = int(kept["length"].sum()), int(kept["size"].sum())
