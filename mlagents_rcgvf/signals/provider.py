"""`rc_gvf` and `rc_rnd` as ML-Agents reward providers."""

import zlib
from typing import Any

import numpy as np
from mlagents.torch_utils import default_device, torch
from mlagents.trainers.buffer import AgentBuffer, AgentBufferKey, RewardSignalUtil
from mlagents.trainers.torch_entities.components.reward_providers import BaseRewardProvider
from mlagents_envs.base_env import BehaviorSpec

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.settings.signals import SETTINGS, RCGVFSettings, SignalType
from mlagents_rcgvf.signals.signal import Signal


class Label(str):
    """A name that keeps its case in the chart titles that ML-Agents capitalizes."""

    def capitalize(self) -> str:
        return self


def get_label(kind: SignalType) -> Label:
    return Label(kind.name.replace("_", "-"))


def get_module_name(kind: SignalType) -> str:
    """Return the signal's key in a checkpoint."""
    return f"Module:{get_label(kind)}"


def get_bonus_column(kind: SignalType) -> AgentBufferKey:
    """Return the key of the scaled bonus in a stock trainer's buffer."""
    return RewardSignalUtil.advantage_key(f"{kind.value}_bonus")


@checked
class RewardProvider(BaseRewardProvider):
    def __init__(self, specs: BehaviorSpec, settings: RCGVFSettings):
        super().__init__(specs, settings)
        self.kind = next(kind for kind, cls in SETTINGS.items() if type(settings) is cls)
        self._ignore_done = settings.ignore_done
        seed = zlib.crc32(f"{self.kind.value} {torch.initial_seed()}".encode())
        self.signal = Signal(self.kind.value, specs, settings, seed, default_device())

    @property
    @override
    def name(self) -> str:
        return get_label(self.kind)

    @override
    def evaluate(self, mini_batch: AgentBuffer) -> np.ndarray:
        """Return the stored bonus. A buffer lacks the episode history needed to compute one."""
        return np.asarray(mini_batch[get_bonus_column(self.kind)], np.float32)

    @override
    def update(self, mini_batch: AgentBuffer | None = None) -> dict[str, float]:
        """Train on the signal's own buffer, because an LSTM cannot use shuffled rows."""
        loss = self.signal.optimize_predictor()
        return {} if loss is None else {f"Losses/{self.name} Loss": loss}

    @override
    def get_modules(self) -> dict[str, Any]:
        return {get_module_name(self.kind): self.signal.model}
