"""The networks of `replay_ac`. All three read one observation encoder, which the critic trains."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from mlagents.torch_utils import default_device
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.conditioning import ConditionalEncoder
from mlagents.trainers.torch_entities.layers import LSTM
from torch import Tensor, nn

from mlagents_rcgvf.rollouts.segments import Segment, create_layout, gather_observations
from mlagents_rcgvf.rollouts.tensors import map_float_rows, to_float
from mlagents_rcgvf.signals.reward_scale import OUTLIER_LIMIT
from mlagents_rcgvf.trainers.common.distribution import ACTION_SCALE, ActionDistribution
from mlagents_rcgvf.trainers.common.layers import calibrate_layers, get_plain_layers, is_untrained
from mlagents_rcgvf.trainers.common.transitions import gather_transitions, to_tensor

TASK, BONUS = 0, 1  # The indices of the critic's heads, and of the actor and the explorer.
LAYER_GAIN = 2.0
STD_PER_ENTROPY = 1.8  # A continuous action's deviation, for a range of -1 to 1.
AVERAGING_RATE, AVERAGING_START = 0.3, 20  # The latter in updates.
# The exported actor averages about the last eighth of all updates, and at most the last 20.
EXPORT_AVERAGING_DIVISOR, MIN_EXPORT_AVERAGING_RATE = 8, 0.05


class Encoding(NamedTuple):
    observations: Tensor  # [N, features]
    goal: Tensor | None  # For an actor with goal conditioning.


class Sequences(NamedTuple):
    """Maps concatenated sequences to a padded batch and back."""

    rows: Tensor  # [sequences, length]. Padding repeats the last row.
    positions: Tensor  # [N]: the index of each row in the flattened batch.


def index_sequences(lengths: np.ndarray) -> Sequences:
    ends, offsets = lengths.cumsum()[:, None], np.arange(lengths.max())
    rows = np.minimum(ends - lengths[:, None] + offsets, ends - 1)
    return Sequences(to_tensor(rows), to_tensor(np.flatnonzero(offsets < lengths[:, None])))


def copy_actor(actor: Any) -> Any:
    """Return a copy that shares the observation encoder."""
    encoder = actor.network_body.observation_encoder
    shared = {id(module): module for module in (encoder, encoder.processors)}
    return copy.deepcopy(actor, shared)


def _average_weights(average: nn.Module, latest: nn.Module, rate: float) -> None:
    """Move the parameters of `average` towards those of `latest`, and copy the buffers."""
    torch._foreach_lerp_(list(average.parameters()), list(latest.parameters()), rate)
    for target, source in zip(average.buffers(), latest.buffers()):
        target.copy_(source)


def encode_observations(actor: Any, obs: list[Tensor]) -> Encoding:
    body = actor.network_body
    has_goal = isinstance(body._body_endoder, ConditionalEncoder)
    goal = body.observation_encoder.get_goal_encoding(obs).detach() if has_goal else None
    return Encoding(body.observation_encoder(obs), goal)


def apply_lstm(
    lstm: Any, x: Tensor, memory: Tensor, sequences: Sequences | None
) -> tuple[Tensor, Tensor]:
    """Without `sequences`, each row of `x` is one step. The memory after padding is meaningless."""
    if lstm is None:
        return x, memory
    output, memory = lstm(x[sequences.rows] if sequences else x[:, None], memory[None])
    output = output.reshape(-1, output.shape[-1])
    return output[sequences.positions] if sequences else output, memory[0]


def run_actor(
    actor: Any,
    encoding: Encoding,
    memory: Tensor,
    action_mask: Tensor | None,
    sequences: Sequences | None = None,
) -> tuple[ActionDistribution, Tensor]:
    """The rest of `NetworkBody.forward` and the action model. No gradient reaches the encoder."""
    body, x = actor.network_body, encoding.observations.detach()
    x = body._body_endoder(x) if encoding.goal is None else body._body_endoder(x, encoding.goal)
    x, memory = apply_lstm(body.lstm, x, memory, sequences)
    return ActionDistribution(actor.action_model, x, action_mask), memory


class Critic(nn.Module):
    """Outputs [N, heads, 1 + action features]: V(s), then the advantage weights w(s)."""

    reward_scale: Tensor  # The unit of the task head.
    update_count: Tensor

    def __init__(self, input_size: int, feature_count: int, settings: NetworkSettings):
        super().__init__()
        layers: list[nn.Module] = []
        units = settings.hidden_units
        for index in range(max(settings.num_layers, 2)):
            linear = nn.Linear(input_size, units)
            nn.init.normal_(linear.weight, std=((2 if index else 1) / input_size) ** 0.5)
            nn.init.normal_(linear.bias, std=0 if index else 0.5)
            layers += [linear, nn.LayerNorm(units, elementwise_affine=False), nn.ReLU(inplace=True)]
            input_size = units
        self.layers = nn.Sequential(*layers)
        self.memory_size = settings.memory.memory_size if settings.memory else 0
        self.lstm = LSTM(units, self.memory_size) if settings.memory else None
        self.heads = nn.Linear(units + self.memory_size // 2, 2 * (1 + feature_count))
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("reward_scale", torch.tensor(1.0))
        self.register_buffer("update_count", torch.tensor(0))

    def forward(
        self, encoding: Encoding, memory: Tensor, sequences: Sequences | None
    ) -> tuple[Tensor, Tensor]:
        x = self.layers(encoding.observations)
        if self.lstm is not None:
            recalled, memory = apply_lstm(self.lstm, x, memory, sequences)
            x = torch.cat([x, recalled], 1)
        return self.heads(x).unflatten(1, (2, -1)), memory

    @torch.no_grad()
    def set_reward_scale(self, scale: float) -> None:
        """Change the task head's unit, and preserve its values in the game's unit.

        If the unit shrinks by more than OUTLIER_LIMIT, the rewards behind those values are gone or
        clipped, so the values shrink too.
        """
        ratio = self.reward_scale / scale
        for parameter in self.heads.parameters():
            parameter.chunk(2)[TASK].mul_(ratio.where(ratio <= OUTLIER_LIMIT, 1))
        self.reward_scale.fill_(scale)


class NetworkOutputs(NamedTuple):
    values: Tensor  # [N, heads, 1 + action features]
    policies: list[ActionDistribution]  # The actor's, then the explorer's if there is one.
    memory: Tensor  # Of the actor, the explorer and the critic, side by side.


class ReplayNetworks:
    """The networks that are trained. The policy acts with copies of the actor and the explorer."""

    def __init__(self, policy: Any, feature_count: int, has_explorer: bool):
        self.actor = copy.deepcopy(policy.actor)
        self.explorer = copy_actor(self.actor)
        self.actors = [self.actor, self.explorer][: 1 + has_explorer]
        self.encoder = self.actor.network_body.observation_encoder
        self.critic = Critic(self.encoder.total_enc_size, feature_count, policy.network_settings)
        self.critic.to(default_device())
        self.memory_size = 3 * self.critic.memory_size

    def split_parameters(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        """Return the parameters that the critic's loss trains, and those that the actors' do."""
        encoder = list(self.encoder.parameters())
        excluded = set(encoder)
        actors = [
            parameter
            for name, parameter in nn.ModuleList([self.actor, self.explorer]).named_parameters()
            if parameter.requires_grad and parameter not in excluded and "log_sigma" not in name
        ]
        return [*self.critic.parameters(), *encoder], actors

    def get_image_layers(self) -> list[Any]:
        """Return the linear and convolutional layers of the encoder's image networks."""
        encoder_modules = set(self.encoder.modules())
        return [m for m in get_plain_layers(self.actor.network_body) if m in encoder_modules]

    @torch.no_grad()
    def initialize(self, policy: Any, entropies: Sequence[float]) -> None:
        """Call after loading. A checkpoint of another trainer holds only the exported actor."""
        loaded = policy.actor.state_dict()
        roles = (self.actor, policy.behavior_actor, policy.actor), (self.explorer, policy.explorer)
        for actors, entropy in zip(roles, entropies):
            for actor in actors:
                if not self.critic.update_count:
                    actor.load_state_dict(loaded)
                if gaussian := actor.action_model._continuous_distribution:
                    gaussian.log_sigma.fill_(math.log(ACTION_SCALE * STD_PER_ENTROPY * entropy))

    @torch.no_grad()
    def fit_input_layers(self, segments: Sequence[Segment]) -> None:
        """Update the normalizers from new segments, and calibrate actors that are untrained."""
        body, layout = self.actor.network_body, create_layout(segments)
        if body.normalize or is_untrained(body):
            transitions = gather_transitions(segments, layout)
            if body.normalize:
                body.update_normalization(transitions.to_agent_buffer(to_tensor(layout.step_rows)))
            if is_untrained(body):
                calibrate_layers(body, [to_float(obs) for obs in transitions.obs], LAYER_GAIN)
                self.explorer.network_body.load_state_dict(body.state_dict())

    @torch.no_grad()
    def publish(self, policy: Any) -> None:
        """Move the policy's weights towards the trained ones. Averaging steadies the actor."""
        update_count = int(self.critic.update_count)
        rate = 1.0 if update_count < AVERAGING_START else AVERAGING_RATE
        _average_weights(policy.behavior_actor, self.actor, rate)
        _average_weights(
            policy.explorer, self.explorer, 1.0
        )  # So the shared encoder is the latest.
        rate = EXPORT_AVERAGING_DIVISOR / max(update_count, EXPORT_AVERAGING_DIVISOR)
        _average_weights(policy.actor, policy.behavior_actor, max(rate, MIN_EXPORT_AVERAGING_RATE))

    def run(
        self,
        obs: list[Tensor],
        memory: Tensor,
        action_mask: Tensor | None,
        sequence_lengths: np.ndarray,
    ) -> NetworkOutputs:
        """The rows are concatenated sequences. Their lengths matter only with memory."""
        sequences = index_sequences(sequence_lengths) if self.critic.memory_size else None
        encoding = map_float_rows(partial(encode_observations, self.actor), obs)
        memories, policies = list(memory.tensor_split(3, 1)), []
        values, memories[-1] = self.critic(encoding, memories[-1], sequences)
        for i, actor in enumerate(self.actors):
            policy, memories[i] = run_actor(actor, encoding, memories[i], action_mask, sequences)
            policies.append(policy)
        return NetworkOutputs(values, policies, torch.cat(memories, 1))

    @torch.no_grad()
    def advance_memory(self, segments: Sequence[Segment], memory: Tensor) -> Tensor:
        """Return the memory after the last step of each segment. It is valid for the longest."""
        layout = create_layout(segments)
        rows, sensors = to_tensor(layout.step_rows), range(len(segments[0].obs))
        obs = [gather_observations(segments, i, memory.device)[rows] for i in sensors]
        return self.run(obs, memory, None, layout.lengths).memory
