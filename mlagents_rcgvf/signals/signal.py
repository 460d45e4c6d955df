"""`rc_gvf` and `rc_rnd`: the lifelong bonus times the episodic bonus.

The state of an episode is passed in and returned. `observe_segments` runs once for each step, and
returns the records from which `compute_bonus` scores the same steps again later.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from mlagents_envs.base_env import BehaviorSpec
from torch import Tensor

from mlagents_rcgvf.core.bonus import compute_error, compute_variance
from mlagents_rcgvf.core.gradients import apply_gradients, backpropagate, shuffle_batches
from mlagents_rcgvf.core.schedules import compute_linear_decay
from mlagents_rcgvf.rollouts.buffer import RolloutBuffer
from mlagents_rcgvf.rollouts.segments import Segment
from mlagents_rcgvf.settings.signals import RCGVFSettings
from mlagents_rcgvf.signals.batch import Batch, create_batch
from mlagents_rcgvf.signals.episodic import compute_episodic_bonus
from mlagents_rcgvf.signals.lifelong import (
    Prediction,
    PredictorColumns,
    compute_predictor_loss,
    predict,
)
from mlagents_rcgvf.signals.model import Model

# At the default strength and gamma, MAX_SCALED_BONUS on every step is worth less than the game's
# largest reward, so delaying a win gains nothing.
MIN_SCALED_BONUS, MAX_SCALED_BONUS = -0.4, 4.0


class SignalState(NamedTuple):
    """The state of one episode between two of its segments."""

    predictor_state: np.ndarray  # [state size]
    episodic_memory: np.ndarray  # [steps, features]


class SignalRecord(NamedTuple):
    """What must be stored with a segment to score it again."""

    predictor_state: np.ndarray  # [state size], before the first step.
    episodic_bonus: np.ndarray  # [T]; 1 without the episodic term.


class SignalOutput(NamedTuple):
    bonus: np.ndarray  # [steps], scaled.
    records: list[SignalRecord]  # Per segment.
    states: list[SignalState]  # After each segment.
    stats: dict[str, float]  # Means over the steps.


class Observer(Protocol):
    """Receives each observed batch and its scaled bonus, and must modify neither."""

    def add(self, batch: Batch, bonus: np.ndarray) -> None: ...

    def pop_stats(self) -> dict[str, float]: ...


def scale_bonus(bonus: Tensor, mean: float) -> Tensor:
    """Map a bonus of `mean` to 0, and a bonus of 0 to MIN_SCALED_BONUS.

    An average step is then worth nothing, so neither longer nor shorter episodes are favored.
    """
    return ((mean - bonus) * (MIN_SCALED_BONUS / (mean or 1))).clamp(max=MAX_SCALED_BONUS)


class Signal:
    def __init__(
        self, name: str, spec: BehaviorSpec, settings: RCGVFSettings, seed: int, device: Any = "cpu"
    ):
        self.settings = settings
        self.model = Model(name, spec, settings, seed, device)
        self.net = self.model.networks
        self.buffer: RolloutBuffer[PredictorColumns] = RolloutBuffer()
        self.observer: Observer | None = None
        self.initial_state = SignalState(
            np.zeros(sum(self.net.state_sizes), np.float32),
            np.zeros((0, settings.num_features), np.float32),
        )
        self._rng = np.random.default_rng(seed)

    @torch.no_grad()
    def observe_segments(
        self, segments: Sequence[Segment], states: Sequence[SignalState]
    ) -> SignalOutput:
        """Score new segments, update the running statistics, and buffer them for the predictor."""
        s, net, batch = self.settings, self.net, create_batch(segments, self.model)
        if s.scale_inputs:
            net.inputs.observe(batch.inputs, batch.layout.step_rows)
            if not net.updates:  # After the first update, the scale changes at updates only.
                net.inputs.refresh()
        prediction = self._predict(batch, states)
        self.buffer.add(prediction.samples)
        stats = {
            "Bonus Raw": prediction.bonus.mean(),
            "Prediction Error": compute_error(prediction.returns, prediction.values).mean(),
        }
        if s.num_heads > 1:
            stats["Disagreement"] = compute_variance(prediction.values).mean()

        memories = [state.episodic_memory for state in states]
        episodic = torch.ones_like(prediction.bonus, dtype=torch.float32)
        if s.episodic:
            episodic, first_visits, memories = compute_episodic_bonus(
                batch.layout, prediction.features, memories
            )
            stats["First Visits"] = first_visits.float().mean()
        bonus = self._combine_terms(prediction, episodic)
        net.bonus.add(bonus.mean(), len(bonus))
        net.steps += len(bonus)
        if s.scale_bonus:
            bonus = scale_bonus(bonus, float(net.bonus.mean))
        stats["Bonus Scaled"] = bonus.abs().mean()
        scaled = bonus.float().numpy()
        if self.observer:
            self.observer.add(batch, scaled)

        per_segment = np.split(episodic.numpy(), batch.layout.step_ends[:-1])
        final_states = prediction.final_states.cpu().numpy()
        return SignalOutput(
            scaled,
            [SignalRecord(state.predictor_state, x) for state, x in zip(states, per_segment)],
            [SignalState(state.copy(), memory) for state, memory in zip(final_states, memories)],
            {name: float(mean) for name, mean in stats.items()},
        )

    @torch.no_grad()
    def compute_bonus(self, segments: Sequence[Segment], records: Sequence[SignalRecord]) -> Tensor:
        """Return the unscaled bonus [steps] under the current predictor, without side effects."""
        prediction = self._predict(create_batch(segments, self.model), records, scores_only=True)
        episodic = np.concatenate([record.episodic_bonus for record in records])
        return self._combine_terms(prediction, torch.from_numpy(episodic))

    @torch.no_grad()
    def rehearse(self, segments: Sequence[Segment], records: Sequence[SignalRecord]) -> None:
        """Buffer replayed segments for the predictor's next update."""
        self.buffer.add(self._predict(create_batch(segments, self.model), records).samples)

    @torch.no_grad()
    def score_episode(self, segment: Segment) -> np.ndarray:
        """Return the scaled bonus of a segment that starts an episode, without side effects."""
        batch, state = create_batch([segment], self.model), self.initial_state
        prediction, episodic = self._predict(batch, [state]), torch.ones((), device="cpu")
        if self.settings.episodic:
            memories = [state.episodic_memory]
            episodic = compute_episodic_bonus(batch.layout, prediction.features, memories).bonus
        bonus = self._combine_terms(prediction, episodic)
        if self.settings.scale_bonus:
            mean = self.net.bonus.compute_updated_mean(bonus.mean(), len(bonus))
            bonus = scale_bonus(bonus, float(mean))
        return bonus.float().numpy()

    def optimize_predictor(self) -> float | None:
        """Train on the steps observed since the last call, and return the mean loss, if any."""
        if not self.buffer:
            return None
        s, net, samples = self.settings, self.net, self.buffer.pop_samples()
        decay = compute_linear_decay(int(net.steps), s.learning_rate_decay_steps)
        self.model.optimizer.param_groups[0]["lr"] = s.learning_rate * decay
        window_count = len(samples.windows)
        batch_count = np.clip(round(samples.padding_mask.sum() / s.batch_size), 1, window_count)
        losses = apply_gradients(
            self.model.optimizer,
            shuffle_batches(window_count, batch_count, s.num_epoch, self._rng),
            lambda indices: backpropagate(compute_predictor_loss(net, samples, indices)),
            s.max_grad_norm,
        )
        if s.scale_inputs:
            net.inputs.refresh()
        net.updates += 1
        return float(np.mean(losses))

    def _predict(
        self, batch: Batch, starts: Sequence[SignalState | SignalRecord], scores_only: bool = False
    ) -> Prediction:
        states = batch.to_tensor(np.stack([start.predictor_state for start in starts]))
        return predict(self.net, self.settings, batch, states, scores_only)

    def _combine_terms(self, prediction: Prediction, episodic: Tensor) -> Tensor:
        return prediction.bonus**self.settings.bonus_exponent * episodic
