"""Draws `Environment/Visit Map` from the positions that a Python environment sends as stats."""

from collections.abc import Sequence
from threading import Lock

from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.stats import StatsSummary, StatsWriter

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.diagnosis.visit_map import BACKGROUND_KEY, MAP_TAG, POSITIONS_KEY, VisitMap
from mlagents_rcgvf.plugin.callbacks import Callback
from mlagents_rcgvf.plugin.hooks.tensorboard import DeferredTensorboardWriter, MapWriter


@checked
class VisitMapCallback(StatsWriter, Callback):
    """A Python environment has one behavior, so a run has at most one map."""

    def __init__(self, writers: Sequence[DeferredTensorboardWriter]):
        self._map_writer, self._map = MapWriter(writers), VisitMap()
        self._lock = Lock()  # With `threaded: true`, another thread writes the summaries.

    def on_steps(self, step_infos: list[EnvironmentStep]) -> None:
        for stats in (info.environment_stats for info in step_infos):
            if POSITIONS_KEY in stats:
                with self._lock:
                    for positions, _ in stats.pop(POSITIONS_KEY):
                        self._map.add(positions)
                    for background, _ in stats.pop(BACKGROUND_KEY, ()):
                        self._map.background = background

    @override
    def write_stats(self, category: str, values: dict[str, StatsSummary], step: int) -> None:
        with self._lock:
            self._map_writer.write_if_due(category, step, {MAP_TAG: self._map.pop_image})
