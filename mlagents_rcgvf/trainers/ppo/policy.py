"""The policy of `fast_ppo`, which keeps acting while its actor is trained."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from mlagents.trainers.settings import NetworkSettings
from mlagents_envs.base_env import BehaviorSpec, DecisionSteps
from torch import Tensor

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.trainers.common.distribution import ActionDistribution
from mlagents_rcgvf.trainers.common.policy import Decision, SegmentPolicy


@checked
class LaggedPolicy(SegmentPolicy):
    def __init__(
        self,
        seed: int,
        spec: BehaviorSpec,
        network_settings: NetworkSettings,
        get_noise_correlation: Callable[[], float],
        value_streams: list[str] | None,
    ):
        super().__init__(seed, spec, network_settings, value_streams)
        self._get_noise_correlation = get_noise_correlation
        self._behavior_actor: Any = None
        self._pending_update: Future | None = None
        self._remaining_lag = 0  # The decisions that `_behavior_actor` has yet to make.

    @property
    def is_lagging(self) -> bool:
        return self._pending_update is not None

    @property
    def current_actor(self) -> Any:
        return self._behavior_actor if self.is_lagging else self.actor

    def update_actor(self, start_update: Callable[[], Future], lag: int) -> None:
        """`start_update` trains the actor on another thread, while a copy makes `lag` decisions.

        The switch comes after that count, however soon the update ends, so a seed is reproducible.
        """
        if lag:
            self._behavior_actor = self._behavior_actor or copy.deepcopy(self.actor)
            self._behavior_actor.load_state_dict(self.actor.state_dict())
        self._remaining_lag, self._pending_update = lag, start_update()
        if not lag:
            self.wait_for_actor_update()

    def wait_for_actor_update(self) -> None:
        if update := self._pending_update:
            wait([update])
            self._pending_update = None

    @override
    def get_weights(self) -> list[np.ndarray]:
        """Self-play acts with its own copies, which it requests once after each update."""
        self.wait_for_actor_update()
        return super().get_weights()

    def decide(
        self,
        steps: DecisionSteps,
        worker_id: int,
        global_ids: list[str],
        obs: list[Tensor],
        memory: Tensor,
        action_mask: Tensor | None,
    ) -> Decision:
        if self._remaining_lag <= 0:
            self.wait_for_actor_update()
        self._remaining_lag -= len(steps)
        actor = self.current_actor
        encoding, memories = actor.network_body(obs, memories=memory[None])
        distribution = ActionDistribution(actor.action_model, encoding, action_mask)
        is_explorer = np.zeros(len(steps), bool)
        return Decision(distribution, memories[0], self._get_noise_correlation(), is_explorer)
