"""Chooses the map's two axes: the features of the observations that most resemble a position."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from mlagents_envs.base_env import ObservationSpec
from torch import Tensor

from mlagents_rcgvf.core.inputs import Kind
from mlagents_rcgvf.diagnosis.sensors import ObservationIndex, describe_value, is_short_vector
from mlagents_rcgvf.signals.batch import Batch
from mlagents_rcgvf.signals.model import Model

MIN_DISTINCT_VALUES = 3  # Of a value that can be a position. A flag has two.
MIN_CHANGE_RATE = 0.05  # The share of steps in which a position changes.
MIN_AUTOCORRELATION = 0.75  # Of a position, at a lag of one step.
MAX_DRIFT = 0.9  # The squared mean change divided by the mean squared change. A timer has 1.
MAX_CORRELATION = 0.9  # The correlation of two axes. A stacked sensor repeats each of its values.
BACKGROUND_SAMPLE_SIZE = 200


class MapAxes:
    """In order of preference: two vector values, an image's centroid, or two slow features."""

    def __init__(self, sensors: list[ObservationSpec], model: Model):
        self._sensors = sensors
        self._values = [ObservationIndex(*axis) for axis in model.map_axes]
        self._candidates = [
            ObservationIndex(i, index)
            for i in model.sensor_indices
            if is_short_vector(sensors[i])
            for index in range(sensors[i].shape[0])
        ]
        kinds = [sensor.kind for sensor in model.networks.inputs.sensors]
        self._image_index = kinds.index(Kind.IMAGE) if Kind.IMAGE in kinds else None
        self._background: Tensor | None = None

    def fit(self, batches: Sequence[Batch], step_rows: np.ndarray) -> None:
        if self._candidates and not self._values:
            columns = np.concatenate([_get_columns(batch, self._candidates) for batch in batches])
            self._values = [self._candidates[i] for i in find_position_columns(columns, step_rows)]
        if self._image_index is not None and not self._values:
            images = torch.cat([batch.inputs[self._image_index] for batch in batches]).cpu()
            background = images[:: len(images) // BACKGROUND_SAMPLE_SIZE + 1].median(0).values
            if find_position_columns(compute_centroids(images, background), step_rows):
                self._background = background

    def compute_positions(self, batch: Batch, slow_features: np.ndarray) -> np.ndarray:
        """Return an array of shape [rows, 2]."""
        if self._image_index is not None and self._background is not None:
            return compute_centroids(batch.inputs[self._image_index].cpu(), self._background)
        return _get_columns(batch, self._values) if self._values else slow_features

    def get_labels(self) -> list[str]:
        if self._background is not None:
            return [f"the {side} of what moves in the image" for side in ("x", "y")]
        return list(map(self._get_label, self._values)) or [
            "a mix of all observations",
            "another mix",
        ]

    def state_dict(self) -> dict[str, np.ndarray]:
        image = {} if self._background is None else {"background": self._background.numpy()}
        return {"axes": np.array(self._values, int), **image}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> bool:
        """Return False, and load nothing, if the config now names other axes."""
        saved = [ObservationIndex(*axis) for axis in state["axes"].tolist()]
        if self._values not in ([], saved):
            return False
        self._values = saved
        if "background" in state:
            self._background = torch.from_numpy(state["background"])
        return True

    def _get_label(self, value: ObservationIndex) -> str:
        """Use the sensor's number if its name is not ASCII, as the font lacks many scripts."""
        if self._sensors[value.sensor].name.isascii():
            return describe_value(self._sensors, value)
        return f"index {value.element} of sensor {value.sensor + 1} in the start-up line"


def find_position_columns(values: np.ndarray, step_rows: np.ndarray) -> list[int]:
    """Return the two columns that change often and most smoothly, or an empty list."""
    values = values.astype(float)
    changes = values[step_rows + 1] - values[step_rows]
    mean_square_change = np.square(changes).mean(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        autocorrelation = 1 - mean_square_change / (2 * values.var(0))
    is_candidate = (
        (autocorrelation >= MIN_AUTOCORRELATION)
        & ((changes != 0).mean(0) >= MIN_CHANGE_RATE)
        & (np.square(changes.mean(0)) < MAX_DRIFT * mean_square_change)
        & ((np.diff(np.sort(values, 0), axis=0) != 0).sum(0) + 1 >= MIN_DISTINCT_VALUES)
    )
    columns = np.flatnonzero(is_candidate)
    if len(columns) < 2:
        return []
    is_correlated = np.abs(np.corrcoef(values[:, columns].T)) >= MAX_CORRELATION
    best, *others = np.argsort(-autocorrelation[columns], kind="stable")
    for other in others:
        if not is_correlated[best, other]:  # Use each one's first copy, so that x precedes y.
            pair = {int(columns[is_correlated[i].argmax()]) for i in (best, other)}
            if len(pair) == 2:
                return sorted(pair)
    return []


def compute_centroids(images: Tensor, background: Tensor) -> np.ndarray:
    """Return [rows, 2] centroids of the difference from `background`, from 0 to 1, with y up."""
    mass = (images - background).square_().sum(1)
    columns, rows = mass.sum(1).numpy(), mass.sum(2).numpy()[:, ::-1]
    return np.stack([_compute_center_of_mass(columns), _compute_center_of_mass(rows)], 1)


def _compute_center_of_mass(mass: np.ndarray) -> np.ndarray:
    mass = mass.astype(float) + 1e-12  # The centroid of an empty image is its center.
    return (mass * (np.arange(mass.shape[1]) + 0.5)).mean(1) / mass.sum(1)


def _get_columns(batch: Batch, values: Sequence[ObservationIndex]) -> np.ndarray:
    """Return the raw observations at `values`, with shape [rows, len(values)]."""
    sensors = {sensor for sensor, _ in values}
    rows = {i: np.concatenate([segment.obs[i] for segment in batch.segments]) for i in sensors}
    return np.stack([rows[sensor][:, index] for sensor, index in values], 1)
