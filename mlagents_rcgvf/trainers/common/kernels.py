"""Faster equivalents of ML-Agents' layers. They keep its weights and its exported graph."""

import torch
import torch.nn.functional as F
from mlagents.trainers.torch_entities.attention import EntityEmbedding, ResidualSelfAttention
from mlagents.trainers.torch_entities.layers import LSTM, Swish
from mlagents.trainers.torch_entities.model_serialization import exporting_to_onnx
from torch import Tensor, nn

from mlagents_rcgvf.compat import checked, override


def _copy_attributes(replacement: nn.Module, original: nn.Module) -> None:
    """Construct `replacement` with the parameters and submodules of `original`."""
    vars(replacement).update(vars(original))


@checked
class FusedSwish(Swish):
    __init__ = _copy_attributes

    @override
    def forward(self, data: Tensor) -> Tensor:
        return super().forward(data) if exporting_to_onnx.is_exporting() else F.silu(data)


@checked
class SingleStepLSTM(LSTM):
    """When acting, one cell costs far less than the kernel for sequences."""

    __init__ = _copy_attributes

    @override
    def forward(self, input_tensor: Tensor, memories: Tensor) -> tuple[Tensor, Tensor]:
        if not torch.is_inference_mode_enabled():
            return super().forward(input_tensor, memories)
        h, c = torch.lstm_cell(
            input_tensor.squeeze(1), memories[0].chunk(2, 1), *self.lstm.all_weights[0]
        )
        return h, torch.cat([h, c], 1)[None]


@checked
class SharedSelfEmbedding(EntityEmbedding):
    """The agent's features add the same term to each entity, so it is computed once."""

    __init__ = _copy_attributes

    @override
    def forward(self, x_self: Tensor, entities: Tensor) -> Tensor:
        if exporting_to_onnx.is_exporting() or not self.self_size:
            return super().forward(x_self, entities)
        linear, activation = self.self_ent_encoder.seq_layers
        self_weight, entity_weight = linear.weight.split([self.self_size, self.entity_size], 1)
        self_term = F.linear(x_self, self_weight, linear.bias)
        return activation(F.linear(entities, entity_weight) + self_term[:, None])


@checked
class PackedSelfAttention(ResidualSelfAttention):
    """Padding rows skip the linear layers, which are most of the cost."""

    __init__ = _copy_attributes

    @override
    def forward(self, inp: Tensor, key_masks: list[Tensor]) -> Tensor:
        if exporting_to_onnx.is_exporting():
            return super().forward(inp, key_masks)
        batch, length, size = inp.shape
        padding = torch.cat(key_masks, 1)
        rows = (padding == 0).flatten().nonzero()[:, 0]

        def pad_rows(x: Tensor) -> Tensor:
            zeros = x.new_zeros(batch * length, size)
            return zeros.index_copy_(0, rows, x).view(batch, length, size)

        x = F.layer_norm(inp.flatten(0, 1).index_select(0, rows), [size])
        query, key, value = (
            pad_rows(layer(x)).view(batch, length, self.attention.n_heads, -1).transpose(1, 2)
            for layer in (self.fc_q, self.fc_k, self.fc_v)
        )
        scores = query @ key.mT * size**-0.5 + padding[:, None, None] * self.attention.NEG_INF
        mixed = (scores.softmax(3) @ value).transpose(1, 2).reshape(-1, size).index_select(0, rows)
        x = F.layer_norm(self.fc_out(mixed) + x, [size])
        return pad_rows(x).sum(1) / ((1 - padding).sum(1, keepdim=True) + self.EPSILON)


REPLACEMENTS: dict[type, type] = {
    Swish: FusedSwish,
    LSTM: SingleStepLSTM,
    EntityEmbedding: SharedSelfEmbedding,
    ResidualSelfAttention: PackedSelfAttention,
}


def use_fast_kernels(network: nn.Module) -> None:
    for name, child in list(network.named_children()):
        use_fast_kernels(child)
        if replacement := REPLACEMENTS.get(type(child)):
            setattr(network, name, replacement(child))
