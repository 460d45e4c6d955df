"""From the elements of a Gymnasium space to sensors that ML-Agents' encoders accept."""

import operator
import sys
from functools import reduce
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from mlagents_envs.base_env import DimensionProperty, ObservationSpec, ObservationType
from PIL import Image

from rcgvf_envs.batched import EnvError
from rcgvf_envs.gym.nesting import Path, leaves

MIN_IMAGE_SIDE = 20  # The least that ML-Agents' default visual encoder takes.
_AXES = {
    1: (DimensionProperty.NONE,),
    2: (DimensionProperty.VARIABLE_SIZE, DimensionProperty.NONE),
    3: (DimensionProperty.NONE, *[DimensionProperty.TRANSLATIONAL_EQUIVARIANCE] * 2),
}


class EntityList(spaces.Box):
    """A row for each entity, padded with rows of zeros: what a BufferSensor gives in Unity."""

    def __init__(self, max_entities: int, entity_size: int):
        super().__init__(-np.inf, np.inf, (max_entities, entity_size), np.float32)


class Observer(Protocol):
    """Keeps each agent's latest observation, and presents it as sensors."""

    specs: list[ObservationSpec]

    def record(self, agent: int, obs: Any) -> None:
        """Keep `obs`, which the environment may overwrite afterwards."""

    def read(self, agents: np.ndarray) -> list[np.ndarray]:
        """For each sensor, a fresh float32 array [len(agents), ...]."""


def sensor_spec(name: str, shape: tuple[int, ...]) -> ObservationSpec:
    """The sensor of `shape`: (values,), (entities, values) or (channels, height, width)."""
    return ObservationSpec(shape, _AXES[len(shape)], ObservationType.DEFAULT, name)


class SpaceObserver:
    """One sensor for each leaf of the space. Images are shrunk until no side exceeds `side`."""

    def __init__(self, space: spaces.Space, num_agents: int, side: int | None = None):
        self._sensors = [_Sensor(path, leaf, side) for path, leaf in leaves(space, "observation")]
        self.specs = [sensor.spec for sensor in self._sensors]
        self._latest = [np.zeros((num_agents, *spec.shape), np.float32) for spec in self.specs]

    def record(self, agent: int, obs: Any) -> None:
        for sensor, latest in zip(self._sensors, self._latest):
            latest[agent] = sensor.convert(obs)

    def read(self, agents: np.ndarray) -> list[np.ndarray]:
        batches = [latest[agents] for latest in self._latest]
        for spec, batch in zip(self.specs, batches):
            if not np.isfinite(batch).all():
                raise EnvError(f"The environment returned NaN or infinity in '{spec.name}'.")
        return batches


class _Sensor:
    def __init__(self, path: Path, space: Any, side: int | None):
        self._path, self._space = path, space
        self._squeezed_shape = tuple(size for size in space.shape if size != 1)
        self._white = _white_level(space)
        shape = space.shape if isinstance(space, EntityList) else (spaces.flatdim(space),)
        if self._white:
            channels, *sides = _channels_first(space.low).shape
            factor = min(side / max(sides), 1) if side else 1
            height, width = self._sides = tuple(max(round(x * factor), 1) for x in sides)
            is_visual = min(height, width) >= MIN_IMAGE_SIDE
            shape = (channels, height, width) if is_visual else (channels * height * width,)
        self.spec = sensor_spec(".".join(map(str, path)) or "observation", shape)

    def convert(self, obs: Any) -> np.ndarray:
        value = np.asarray(reduce(operator.getitem, self._path, obs))
        space = self._space
        if value.shape != space.shape and value.squeeze().shape == self._squeezed_shape:
            value = value.reshape(space.shape)  # Such as a scalar in place of an array of size 1.
        if value.shape != space.shape or not (
            isinstance(space, spaces.Box | spaces.MultiBinary) or _is_choice(space, value)
        ):
            values = np.array2string(value.ravel(), threshold=8, max_line_width=sys.maxsize)
            raise EnvError(
                f"The environment's '{self.spec.name}' is not in its space {space}: "
                f"it has shape {value.shape} and values {values}."
            )
        if self._white:
            image = _resize(_channels_first(value), self._sides)
            return (image / np.float32(self._white)).reshape(self.spec.shape)
        return np.asarray(spaces.flatten(space, value)).reshape(self.spec.shape)


def _is_choice(space: Any, value: np.ndarray) -> bool:
    """Whether `value` is in range; outside it, one-hot coding would set another value's place."""
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return bool(((space.start <= value) & (value < space.start + count)).all())


def _white_level(space: spaces.Space) -> int | None:
    """255 or 1 if `space` holds images, going by its rank and bounds."""
    if not isinstance(space, spaces.Box) or len(space.shape) < 2 or space.low.any():
        return None
    if (space.high == 255).all():
        return 255
    return 1 if len(space.shape) > 2 and (space.high == 1).all() else None


def _resize(image: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """Each new pixel is the mean of those it covers. Bytes stay bytes, which take less room."""
    if image.shape[1:] == sides:
        return image
    channels = map(Image.fromarray, image if image.dtype == np.uint8 else image.astype(np.float32))
    size = sides[1], sides[0]
    return np.stack([np.asarray(c.resize(size, Image.Resampling.BOX)) for c in channels])


def _channels_first(image: np.ndarray) -> np.ndarray:
    """[channels, height, width]. Channels are the shorter outer one of the last three axes."""
    if image.ndim > 2 and image.shape[-1] <= image.shape[-3]:
        image = np.moveaxis(image, -1, -3)
    return image.reshape(-1, *image.shape[-2:])  # Stacked frames become further channels.
