"""The papers' MiniGrid policy network, which no setting of ML-Agents can express.

It has three 2x2 convolutions, an LSTM, and heads with one tanh layer each. It also trains much
faster than the `match3` encoder that the paper configs name.

As a program, this is one run of `rcgvf compare`. Its checkpoints open only with this program.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch
import torch.nn.functional as F
from mlagents.trainers.torch_entities import decoders, distributions, networks, utils
from torch import Tensor, nn

from mlagents_rcgvf.cli.compare import learn


class Convolutions(nn.Sequential):
    def __init__(self, height: int, width: int, channels: int, size: int):
        layers = [nn.Conv2d(channels, 16, 2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 2)]
        body = nn.Sequential(*layers, nn.ReLU(), nn.Flatten())
        # The third convolution covers what is left of a 7x7 view, so it is a linear layer.
        flat = body(torch.zeros(1, channels, height, width)).shape[1]
        super().__init__(*body, nn.Linear(flat, size), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images.contiguous(memory_format=torch.channels_last))


def head(width: int, size: int, **_: object) -> nn.Module:
    """Each layer starts with Gaussian rows of unit length, and biases of zero."""
    hidden, output = nn.Linear(width, width), nn.Linear(width, size)
    for layer in hidden, output:
        layer.weight.data = F.normalize(torch.randn_like(layer.weight))
        layer.bias.data.zero_()
    return nn.Sequential(hidden, nn.Tanh(), output)


@contextmanager
def paper_policy() -> Iterator[None]:
    with (
        patch.object(utils, "SmallVisualEncoder", Convolutions),
        patch.object(networks, "LinearEncoder", nn.Identity),
        patch.object(distributions, "linear_layer", head),
        patch.object(decoders, "linear_layer", head),
    ):
        yield


if __name__ == "__main__":
    with paper_policy():
        learn.main()
