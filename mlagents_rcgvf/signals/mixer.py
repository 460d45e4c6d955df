"""The one definition of the rewards that a trainer learns from.

    reward          = raw reward × weight × strength
    learning reward = reward × LEARNING_SCALE / reward scale

The weight of `rc_gvf` and `rc_rnd` is their fade times the bonus scale. Other signals have a weight
of 1. The extrinsic learning reward also has its outliers clipped, and is multiplied by
`RewardScale.extrinsic_weight`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from mlagents.trainers.torch_entities.decoders import ValueHeads
from torch import nn

from mlagents_rcgvf.core.schedules import compute_linear_decay
from mlagents_rcgvf.rollouts.segments import Episode, Segment
from mlagents_rcgvf.signals.provider import RewardProvider
from mlagents_rcgvf.signals.reward_scale import RewardScale
from mlagents_rcgvf.signals.signal import SignalOutput, SignalState
from mlagents_rcgvf.signals.stats import StepMeans

EXTRINSIC = "extrinsic"
REWARD_SCALE_MODULE = "State:reward_scale"  # Its key in a checkpoint.
# Adam leaves an error of fixed size in a critic's values, and SAC's entropy term has a fixed size
# too. The bonus is a small fraction of the reward scale, and must be larger than both.
LEARNING_SCALE = 25.0


class RewardMixer:
    """Owns one trainer's reward scale, strengths and fade, and its signals' episode states."""

    measures_scale = False  # A stock trainer without one of the plugin's signals needs none.

    def __init__(self, providers: Mapping[str, Any], max_steps: int):
        self.providers = dict(providers)  # By their key in `reward_signals`.
        self.bonus_providers = {k: p for k, p in providers.items() if isinstance(p, RewardProvider)}
        self.stock_providers = {
            name: provider
            for name, provider in providers.items()
            if name != EXTRINSIC and name not in self.bonus_providers
        }
        self.reward_scale = RewardScale()
        self.is_scaling = any(p.signal.settings.scale_bonus for p in self.bonus_providers.values())
        self.measures_scale |= bool(self.bonus_providers)
        self._max_steps, self._step = max(max_steps, 1), 0
        self._states: dict[str, WeakKeyDictionary[Episode, SignalState]] = {
            name: WeakKeyDictionary() for name in self.bonus_providers
        }
        self._stats = {name: StepMeans() for name in self.bonus_providers}

    def observe_segments(self, segments: Sequence[Segment], step: int) -> dict[str, SignalOutput]:
        """Pass new segments to each of `bonus_providers`. `step` is the trainer's step count.

        One call takes at most one segment of an episode, and an episode's segments come in order.
        """
        self._step = step
        if self.measures_scale:
            self.reward_scale.update(segments)
        outputs, episodes = {}, [segment.episode for segment in segments]
        for name, provider in self.bonus_providers.items():
            signal, states = provider.signal, self._states[name]
            initial = [states.get(episode, signal.initial_state) for episode in episodes]
            outputs[name] = output = signal.observe_segments(segments, initial)
            states.update(zip(episodes, output.states))
            stats = output.stats | {
                "Bonus Paid": float(np.abs(self.compute_reward(name, output.bonus)).mean()),
                EXTRINSIC: float(np.abs(np.concatenate([s.reward for s in segments])).mean()),
            }
            self._stats[name].add(stats, len(output.bonus))
        return outputs

    def compute_reward(self, name: str, raw_reward: np.ndarray) -> np.ndarray:
        """Return one signal's rewards in the game's units, as the charts show them."""
        return raw_reward * np.float32(self._compute_weight(name) * self.providers[name].strength)

    def compute_learning_reward(
        self, name: str, raw_reward: np.ndarray, strength: float | None = None
    ) -> np.ndarray:
        """A stock trainer multiplies by the strength itself, so it passes a `strength` of 1."""
        factor = self.providers[name].strength if strength is None else strength
        factor *= self._compute_weight(name)
        if self.is_scaling:
            factor *= LEARNING_SCALE / self.reward_scale.scale
            if name == EXTRINSIC:
                raw_reward = self.reward_scale.clip_outliers(raw_reward)
                factor *= self.reward_scale.extrinsic_weight
        return raw_reward * np.float32(factor)

    def compute_fade(self, name: str) -> float:
        signal = self.bonus_providers[name].signal
        s = signal.settings
        fade = compute_linear_decay(self._step, self._max_steps * s.fade)
        return fade * compute_linear_decay(int(signal.net.steps), s.strength_decay_steps)

    def initialize_value_heads(self, modules: Iterable[Any]) -> None:
        """Set the value heads in `modules` to zero. Random values would dominate a small bonus."""
        if self.is_scaling:
            networks = nn.ModuleList(module for module in modules if isinstance(module, nn.Module))
            for heads in networks.modules():
                if isinstance(heads, ValueHeads):
                    for parameter in heads.parameters():
                        nn.init.zeros_(parameter)

    def get_modules(self) -> dict[str, Any]:
        return {REWARD_SCALE_MODULE: self.reward_scale} if self.measures_scale else {}

    def pop_stats(self) -> dict[str, float]:
        """Return the signals' charts by tag, as means over the steps since the last call."""
        charts: dict[str, float] = {}
        for name, provider in self.bonus_providers.items():
            if not (stats := self._stats[name].pop_means()):
                continue
            bonus, extrinsic = stats["Bonus Paid"], stats.pop(EXTRINSIC)
            if self.is_scaling:
                extrinsic *= self.reward_scale.extrinsic_weight
            stats["Reward Unit"] = self.reward_scale.scale
            stats["Bonus Share"] = bonus / (bonus + extrinsic or 1)
            stats["Weight"] = self.compute_fade(name)
            if observer := provider.signal.observer:
                stats |= observer.pop_stats()
            charts |= {f"{provider.name}/{tag}": value for tag, value in stats.items()}
        return charts

    def _compute_weight(self, name: str) -> float:
        if name not in self.bonus_providers:
            return 1.0
        is_scaled = self.bonus_providers[name].signal.settings.scale_bonus
        return self.compute_fade(name) * (self.reward_scale.bonus_scale if is_scaled else 1)
