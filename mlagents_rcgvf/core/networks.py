"""The frozen feature network and the predictor. Weights start at torch's defaults, as published."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mlagents_rcgvf.core.inputs import Kind, Sensor

SET_UNITS = 64
LARGE_IMAGE_SIZE = 16


class SetEncoder(nn.Module):
    """Sums the embeddings of the entities, so the output is invariant to order and padding."""

    def __init__(self, width: int):
        super().__init__()
        self.row = nn.Linear(width, SET_UNITS)

    def forward(self, rows: Tensor) -> Tensor:
        real = rows[..., -1:]
        return (self.row(rows[..., :-1]).relu() * real).sum(1) / real.sum(1).clamp(min=1).sqrt()


def _create_input_encoder(sensor: Sensor) -> tuple[nn.Module, int]:
    """Return a network that encodes one input as a vector, and the vector's size."""
    if sensor.kind is Kind.VECTOR:
        return nn.Identity(), sensor.shape[0]
    if sensor.kind is Kind.SET:
        return SetEncoder(sensor.shape[1]), SET_UNITS
    channels = sensor.shape[0]
    layers: list[nn.Module]
    if min(sensor.shape[1:]) >= LARGE_IMAGE_SIZE:
        layers = [nn.Conv2d(channels, 16, 4, 2), nn.ReLU(), nn.Conv2d(16, 32, 4, 2)]
    else:  # The paper's. Its third convolution covers what is left of a 7x7 view: a linear layer.
        layers = [nn.Conv2d(channels, 32, 2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 2)]
    network = nn.Sequential(*layers, nn.ReLU(), nn.Flatten())
    return network, network(torch.zeros(1, *sensor.shape)).shape[1]


class Encoder(nn.Module):
    """Reads every input, then applies `hidden` ReLU layers and, given a `size`, a linear one."""

    def __init__(self, sensors: Sequence[Sensor], hidden: Sequence[int], size: int | None = None):
        super().__init__()
        readers, sizes = zip(*map(_create_input_encoder, sensors))
        self.readers = nn.ModuleList(readers)
        self.layers = _create_mlp(sum(sizes), hidden, size)
        self.size = size or [sum(sizes), *hidden][-1]

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        parts = [read(_to_channels_last(x)) for read, x in zip(self.readers, inputs)]
        return self.layers(torch.cat(parts, 1) if len(parts) > 1 else parts[0])


def _to_channels_last(x: Tensor) -> Tensor:
    """Convert images to the memory format in which CPU convolutions are fastest."""
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


def _create_mlp(width: int, hidden: Sequence[int], size: int | None) -> nn.Sequential:
    layers: list[nn.Module] = []
    for units in hidden:
        layers += [nn.Linear(width, units), nn.ReLU(inplace=True)]
        width = units
    return nn.Sequential(*layers, *([nn.Linear(width, size)] if size else []))


class PredictorShape(NamedTuple):
    units: int
    layers: int
    memory: int  # LSTM units; 0 for a feed-forward predictor.
    extras: tuple[int, ...]  # Sizes of the inputs beside the observation.
    heads: int
    head_units: int  # 0 for linear heads.
    features: int


class Tower(nn.Module):
    """An encoder, an LSTM if there is memory, and heads that share both."""

    def __init__(self, sensors: Sequence[Sensor], shape: PredictorShape):
        super().__init__()
        half, quarter = max(shape.units // 2, 1), max(shape.units // 4, 1)
        self.encoder = Encoder(
            sensors, [shape.units] * shape.layers, half if shape.memory else None
        )
        self.extras = nn.ModuleList(nn.Linear(size, quarter) for size in shape.extras)
        width = self.encoder.size + quarter * len(shape.extras)
        self.lstm = nn.LSTM(width, shape.memory, batch_first=True) if shape.memory else None
        hidden = [shape.head_units] if shape.head_units else []
        self.heads = nn.ModuleList(
            _create_mlp(shape.memory or width, hidden, shape.features) for _ in range(shape.heads)
        )

    def forward(
        self, inputs: Sequence[Tensor], extras: Sequence[Tensor], state: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        x = torch.cat([self.encoder(inputs), *(f(e) for f, e in zip(self.extras, extras))], 1)
        if self.lstm is not None:
            h, c = (half.contiguous() for half in state[None].chunk(2, -1))
            x, (h, c) = self.lstm(x.view(len(state), -1, x.shape[1]), (h, c))
            x, state = x.flatten(0, 1), torch.cat([h[0], c[0]], -1)
        return [head(x) for head in self.heads], state


class Predictor(nn.Module):
    """Estimates the discounted future features, once per head."""

    def __init__(self, sensors: Sequence[Sensor], shape: PredictorShape, separate_heads: bool):
        super().__init__()
        shapes = [shape._replace(heads=1)] * shape.heads if separate_heads else [shape]
        self.towers = nn.ModuleList(Tower(sensors, tower_shape) for tower_shape in shapes)
        self.state_size = 2 * shape.memory * len(shapes)

    def forward(
        self, inputs: Sequence[Tensor], extras: Sequence[Tensor], rows: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Run over `rows` [B, L] of `inputs` and `extras`, starting from `state` [B, S].

        Returns the values [B, L, heads, features] and the new state.
        """
        inputs = [column.index_select(0, rows.flatten()) for column in inputs]
        extras = [column.index_select(0, rows.flatten()) for column in extras]
        values, states = [], []
        for tower, tower_state in zip(self.towers, state.tensor_split(len(self.towers), 1)):
            heads, tower_state = tower(inputs, extras, tower_state)
            values += heads
            states.append(tower_state)
        return torch.stack(values, 1).unflatten(0, rows.shape), torch.cat(states, 1)
