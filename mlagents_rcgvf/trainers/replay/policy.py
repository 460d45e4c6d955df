"""Acts with the actor or the explorer, according to each agent's role.

`actor` is what gets exported, and `behavior_actor` plays in its place during training. That one
changes every few steps, and successive versions can win an episode together that none of them
would win alone. So `actor` is an average of its recent versions.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mlagents.trainers.settings import NetworkSettings
from mlagents_envs.base_env import BehaviorSpec, DecisionSteps
from torch import Tensor

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.trainers.common.policy import Decision, SegmentPolicy
from mlagents_rcgvf.trainers.common.transitions import to_tensor
from mlagents_rcgvf.trainers.replay.networks import copy_actor, encode_observations, run_actor
from mlagents_rcgvf.trainers.replay.roles import RoleTable

SEGMENT_LENGTH = 32  # Without memory.
EXPLORER_MODULE = "Explorer"  # Its key in a checkpoint.
EXPLORER_WEIGHT_PREFIX = "explorer."  # In a self-play snapshot.


@checked
class ReplayPolicy(SegmentPolicy):
    def __init__(
        self,
        seed: int,
        spec: BehaviorSpec,
        network_settings: NetworkSettings,
        explorer_share: float,
        noise_correlation: float,
        count_decisions: Callable[[int], None],
    ):
        super().__init__(seed, spec, network_settings)
        self.behavior_actor = copy.deepcopy(self.actor)
        self.explorer = copy_actor(self.behavior_actor)
        self.m_size *= 2  # Both networks follow every episode, as the explorer may take over.
        self.segment_length = self.sequence_length if self.use_recurrent else SEGMENT_LENGTH
        self.roles = RoleTable(explorer_share, np.random.randint(2**31))  # noqa: NPY002 - seeded by --seed
        self._explorer_share, self._noise_correlation = explorer_share, noise_correlation
        self._count_decisions = count_decisions
        self.has_episode_state |= explorer_share > 0
        self._is_learning = True

    def set_learning(self, is_learning: bool) -> None:
        """Under self-play, an opponent never explores."""
        self._is_learning = is_learning
        self.roles.explorer_share = self._explorer_share * is_learning

    def decide(
        self,
        steps: DecisionSteps,
        worker_id: int,
        global_ids: list[str],
        obs: list[Tensor],
        memory: Tensor,
        action_mask: Tensor | None,
    ) -> Decision:
        self._count_decisions(len(steps) * self._is_learning)
        is_explorer, explorer_acts = self.roles.advance(global_ids, steps.group_id, worker_id)
        actor = self.behavior_actor
        encoding = encode_observations(actor, obs)
        actor_memory, explorer_memory = memory.tensor_split(2, 1)
        distribution, actor_memory = run_actor(actor, encoding, actor_memory, action_mask)
        if (is_explorer if self.use_recurrent else explorer_acts).any():
            other, explorer_memory = run_actor(
                self.explorer, encoding, explorer_memory, action_mask
            )
            distribution.replace_rows(to_tensor(explorer_acts), other)
        correlation = np.float32(self._noise_correlation) * explorer_acts[:, None]
        memory = torch.cat([actor_memory, explorer_memory], 1)
        return Decision(distribution, memory, correlation, is_explorer)

    @override
    def remove_memories(self, agent_ids: list[str]) -> None:
        super().remove_memories(agent_ids)
        self.roles.end_episodes(agent_ids)

    def reset_episode_states(self) -> None:
        self.roles.roles.clear()
        super().reset_episode_states()

    @override
    def get_modules(self) -> dict[str, Any]:
        return super().get_modules() | {
            EXPLORER_MODULE: self.explorer,
            "Replay:behavior_actor": self.behavior_actor,
        }

    @override
    def get_weights(self) -> Any:
        explorer = self.explorer.state_dict(prefix=EXPLORER_WEIGHT_PREFIX)
        return {k: v.clone() for k, v in (self.behavior_actor.state_dict() | explorer).items()}

    @override
    def load_weights(self, values: Any) -> None:
        """A snapshot that another trainer saved has no explorer, and an opponent needs none."""
        self.explorer.load_state_dict(
            {k.removeprefix(EXPLORER_WEIGHT_PREFIX): v for k, v in values.items()}
        )
        self.behavior_actor.load_state_dict({key: values[key] for key in self.actor.state_dict()})
