"""A policy that runs ML-Agents' actor on all agents of a step at once."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from mlagents.torch_utils import default_device, torch
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.behavior_id_utils import get_global_agent_id
from mlagents.trainers.policy.torch_policy import TorchPolicy
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import SharedActorCritic, SimpleActor
from mlagents_envs.base_env import ActionTuple, BehaviorSpec, DecisionSteps
from torch import Tensor

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.trainers.common.distribution import ACTION_SCALE, ActionDistribution
from mlagents_rcgvf.trainers.common.kernels import use_fast_kernels
from mlagents_rcgvf.trainers.common.noise import ActionNoise


class Decision(NamedTuple):
    distribution: ActionDistribution
    memory: Tensor  # [agents, memory size], after the step.
    noise_correlation: float | np.ndarray  # For all agents, or [agents, 1].
    is_explorer: np.ndarray  # [agents]: the episode does not count as the exported actor's.


@checked
class SegmentPolicy(TorchPolicy):
    """The `outputs` of its actions hold all that the collector stores about a decision."""

    def __init__(
        self,
        seed: int,
        spec: BehaviorSpec,
        network_settings: NetworkSettings,
        value_streams: list[str] | None = None,
    ):
        """With `value_streams`, the actor also has a value head for each, as a shared critic."""
        if value_streams:
            arguments = {"stream_names": value_streams}
            super().__init__(seed, spec, network_settings, SharedActorCritic, arguments)
        else:
            super().__init__(seed, spec, network_settings, SimpleActor, {})
        use_fast_kernels(self.actor)
        self._option_count = sum(spec.action_spec.discrete_branches)
        noise_size = self._option_count + spec.action_spec.continuous_size
        self._noise = ActionNoise(noise_size, np.random.randint(2**31))  # noqa: NPY002 - seeded by --seed
        self.segment_length: int | None = None  # If set, it replaces `time_horizon`.
        # If so, it must be told that an episode has ended before it acts in the next one.
        self.has_episode_state = self.use_recurrent

    @property
    def current_actor(self) -> Any:
        """The network that makes the next decision."""
        return self.actor

    @abstractmethod
    def decide(
        self,
        steps: DecisionSteps,
        worker_id: int,
        global_ids: list[str],
        obs: list[Tensor],
        memory: Tensor,
        action_mask: Tensor | None,
    ) -> Decision: ...

    @override
    def remove_memories(self, agent_ids: list[str]) -> None:
        super().remove_memories(agent_ids)
        self._noise.remove_agents(agent_ids)

    def reset_episode_states(self) -> None:
        self.remove_memories([*self.memory_dict, *self._noise.latest])

    @override
    def get_action(self, decision_requests: DecisionSteps, worker_id: int = 0) -> ActionInfo:
        steps, device = decision_requests, default_device()
        if not len(steps):
            return ActionInfo.empty()
        ids = steps.agent_id.tolist()
        global_ids = [get_global_agent_id(worker_id, i) for i in ids]
        memory = self.retrieve_memories(global_ids)
        if steps.action_mask:
            action_mask = np.concatenate(steps.action_mask, 1).astype(bool)
        else:
            action_mask = np.zeros((len(ids), self._option_count), bool)
        with torch.inference_mode():
            *obs, state = (torch.as_tensor(x, device=device) for x in (*steps.obs, memory))
            mask = torch.as_tensor(action_mask, device=device) if action_mask.any() else None
            decision = self.decide(steps, worker_id, global_ids, obs, state, mask)
            noise = self._noise.draw(global_ids, decision.noise_correlation)
            actions = decision.distribution.sample(torch.as_tensor(noise, device=device))
            continuous, discrete, log_probs, entropy = (x.cpu().numpy() for x in actions)
            if self.use_recurrent:
                self.save_memories(global_ids, decision.memory.cpu().numpy())
        action = ActionTuple(continuous, discrete)
        if continuous.size:
            self.check_nan_action(action)
            clipped = continuous.clip(-ACTION_SCALE, ACTION_SCALE) / ACTION_SCALE
            action = ActionTuple(clipped, discrete)
        outputs = {
            "obs": steps.obs,
            "group": steps.group_id,
            "entropy": entropy,
            "is_explorer": decision.is_explorer,
            "continuous": continuous,
            "discrete": discrete,
            "log_probs": log_probs,
            "action_mask": action_mask,
            "memory": memory,
        }
        return ActionInfo(action, action, outputs, ids)
