"""Converts the observations of any sensors to vector, image and set inputs."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlagents_rcgvf.core.scaling import Standardizer
from mlagents_rcgvf.core.temporal import TemporalScaler

MIN_IMAGE_SIZE = 7  # For the paper's convolutions. Smaller grids are read as vectors.


class Kind(Enum):
    VECTOR = "vector"
    IMAGE = "image"
    SET = "set"  # Rows in no order; rows of zeros are padding.


class Sensor(NamedTuple):
    kind: Kind
    shape: tuple[int, ...]


class Inputs(nn.Module):
    """Downsamples images, concatenates all vectors into one input, and normalizes each input."""

    def __init__(
        self, sensors: Sequence[Sensor], image_size: int, ignore_noise: bool, contrast: float = 0
    ):
        super().__init__()
        self._max_contrast = contrast
        self._vectors: list[int] = []
        self._others: list[int] = []
        self._pools: dict[int, list[int]] = {}
        self.sensors: list[Sensor] = []  # The inputs of the networks.
        width = 0
        for i, (kind, shape) in enumerate(sensors):
            if kind is Kind.IMAGE:
                pool = [math.ceil(side / image_size) for side in shape[1:]]
                shape = (shape[0], *(math.ceil(s / p) for s, p in zip(shape[1:], pool)))
                if max(pool) > 1:
                    self._pools[i] = pool
            if kind is Kind.VECTOR or (kind is Kind.IMAGE and min(shape[1:]) < MIN_IMAGE_SIZE):
                self._vectors.append(i)
                width += math.prod(shape)
            else:
                self._others.append(i)
                self.sensors.append(Sensor(kind, shape))
        if self._vectors:
            self.sensors.append(Sensor(Kind.VECTOR, (width,)))
        self.scales: Any = nn.ModuleList(
            Standardizer(shape[1:]) if kind is Kind.SET else TemporalScaler(shape, ignore_noise)
            for kind, shape in self.sensors
        )

    def gather(self, obs: Sequence[Tensor]) -> list[Tensor]:
        """Convert one tensor per sensor to one unscaled tensor per input."""
        pooled = [
            F.avg_pool2d(x, self._pools[i], ceil_mode=True) if i in self._pools else x
            for i, x in enumerate(obs)
        ]
        inputs = [pooled[i] for i in self._others]
        if self._vectors:
            inputs.append(torch.cat([pooled[i].flatten(1) for i in self._vectors], 1))
        return inputs

    def observe(self, inputs: Sequence[Tensor], step_rows: np.ndarray) -> None:
        for x, scale, sensor in zip(inputs, self.scales, self.sensors):
            if sensor.kind is Kind.SET:  # Rows have no identity across steps.
                scale.observe(x[(x != 0).any(-1)])
            else:
                scale.observe(x, step_rows)

    def refresh(self) -> None:
        for scale in self.scales:
            scale.refresh()

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Scale the inputs. A set gains a last column: 1 for entities, 0 for padding."""
        scaled = []
        for x, scale, sensor in zip(inputs, self.scales, self.sensors):
            y = scale(x)
            if sensor.kind is Kind.SET:
                is_entity = (x != 0).any(-1, keepdim=True)
                y = torch.cat([y * is_entity, is_entity], -1)
            elif sensor.kind is Kind.IMAGE and self._max_contrast:
                y = cap_contrast(y, self._max_contrast)
            scaled.append(y)
        return scaled


def cap_contrast(images: Tensor, limit: float) -> Tensor:
    """Divide each centred image by its root mean square, or by `limit` if that is more.

    Both bonuses grow with contrast, so a high-contrast texture would otherwise be rewarded
    indefinitely. Low-contrast images are not scaled up, because that would amplify their noise.
    """
    return images / images.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=limit)
