"""Tracks coverage and the map over the steps that one signal observes."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from mlagents_envs.base_env import BehaviorSpec
from PIL import Image
from torch import Tensor

from mlagents_rcgvf.core.inputs import Kind
from mlagents_rcgvf.diagnosis.axes import MapAxes
from mlagents_rcgvf.diagnosis.constant import ConstantValueDetector
from mlagents_rcgvf.diagnosis.coverage import DistinctCellCounter, hash_cells
from mlagents_rcgvf.diagnosis.projection import ObservationProjection
from mlagents_rcgvf.diagnosis.situation_map import SituationMap
from mlagents_rcgvf.signals.batch import Batch
from mlagents_rcgvf.signals.model import Model

# Steps are buffered up to either limit. The projection and the axes are then fitted to them.
FIT_STEP_COUNT, FIT_VALUE_COUNT = 4000, 4_000_000


class CoverageTracker:
    def __init__(self, spec: BehaviorSpec, model: Model):
        self.constant_detector = ConstantValueDetector(spec)
        self._inputs = model.networks.inputs.sensors
        self._axes = MapAxes(spec.observation_specs, model)
        self._width = sum(
            shape[-1] if kind is Kind.SET else int(np.prod(shape)) for kind, shape in self._inputs
        )
        self._projection: ObservationProjection | None = None
        self._buffered: list[tuple[Batch, np.ndarray]] = []
        self._total, self._recent, self._map = (
            DistinctCellCounter(),
            DistinctCellCounter(),
            SituationMap(),
        )

    def add(self, batch: Batch, bonus: np.ndarray) -> None:
        self.constant_detector.add(batch.segments)
        if self._projection:
            return self._count_steps(self._projection, batch, bonus)
        self._buffered.append((batch, bonus.copy()))
        steps = sum(len(bonus) for _, bonus in self._buffered)
        if steps >= min(FIT_STEP_COUNT, FIT_VALUE_COUNT / self._width):
            buffered, self._buffered = self._buffered, []
            self._projection = self._fit_projection([batch for batch, _ in buffered])
            for item in buffered:
                self._count_steps(self._projection, *item)

    def pop_stats(self) -> dict[str, float]:
        recent, self._recent = self._recent.estimate_count(), DistinctCellCounter()
        return (
            {"Coverage": self._total.estimate_count(), "Recent Coverage": recent} if recent else {}
        )

    def pop_image(self) -> Image.Image | None:
        return self._map.pop_image(self.get_axis_labels())

    def get_axis_labels(self) -> list[str]:
        return self._axes.get_labels()

    def get_visited_points(self) -> np.ndarray:
        return self._map.points[:, :2]

    def project_observations(self, batch: Batch) -> np.ndarray:
        """Return the map coordinates [rows, 2] of each observation. The tracker must be fitted."""
        assert self._projection
        _, slow_features = self._projection(self._flatten_inputs(batch))
        return self._axes.compute_positions(batch, slow_features)

    def state_dict(self) -> dict[str, np.ndarray]:
        if not self._projection:
            return {}
        self._map.merge_points()
        return {
            **{key: tensor.numpy() for key, tensor in self._projection.state_dict().items()},
            "seen": np.packbits(self._total.bitmap),
            **self._axes.state_dict(),
            "points": self._map.points,
        }

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        projection = ObservationProjection(self._width)
        projection.load_state_dict(
            {key: torch.from_numpy(state[key]) for key in projection.state_dict()}
        )
        self._projection, self._total.bitmap = projection, np.unpackbits(state["seen"]).view(bool)
        if self._axes.load_state_dict(state):
            self._map.points = state["points"]

    def _fit_projection(self, batches: Sequence[Batch]) -> ObservationProjection:
        starts = np.cumsum([0, *(batch.layout.num_rows for batch in batches)])
        steps = np.concatenate([b.layout.step_rows + start for b, start in zip(batches, starts)])
        projection = ObservationProjection(self._width)
        projection.fit(torch.cat([self._flatten_inputs(batch) for batch in batches]), steps)
        self._axes.fit(batches, steps)
        return projection

    def _count_steps(
        self, projection: ObservationProjection, batch: Batch, bonus: np.ndarray
    ) -> None:
        cells, slow_features = projection(self._flatten_inputs(batch))
        hashes = hash_cells(cells)
        self._total.add(hashes)
        self._recent.add(hashes)
        positions = self._axes.compute_positions(batch, slow_features)
        self._map.add(positions[batch.layout.step_rows + 1], bonus)  # At each step's successor.

    def _flatten_inputs(self, batch: Batch) -> Tensor:
        """Return shape [rows, values]. The entities of a list are unordered, so they are summed."""
        parts = [
            x.sum(1) if kind is Kind.SET else x.flatten(1)
            for x, (kind, _) in zip(batch.inputs, self._inputs)
        ]
        return torch.cat(parts, 1).cpu()
