"""Writes to TensorBoard only while the run's directory is writable.

ML-Agents' writer deletes old event files as soon as a trainer is built, and writes in inference.
"""

import io
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlagents.trainers.stats import StatsSummary, StatsWriter, TensorboardWriter
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary

from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.compat import checked, override

MAX_BIN_VALUE = 1e19
MAP_INTERVAL_SECONDS = 2


@checked
class DeferredTensorboardWriter(StatsWriter):
    """Forwards to `writer` only while the run's directory is writable."""

    def __init__(self, writer: TensorboardWriter, directory: RunDirectory):
        self._writer, self._directory = writer, directory
        self._properties: list[tuple[str, Any, Any]] = []
        self._previous_excepthook = threading.excepthook
        threading.excepthook = self._handle_thread_error

    @override
    def add_property(self, category: str, property_type: Any, value: Any) -> None:
        self._properties.append((category, property_type, value))

    def flush_properties(self) -> None:
        """Call whenever new behaviors have been built and loaded."""
        while self._properties and self._directory.is_writable:
            with self._directory.writing():
                self._writer.add_property(*self._properties.pop(0))

    @override
    def write_stats(self, category: str, values: dict[str, StatsSummary], step: int) -> None:
        if self._directory.is_writable:
            with self._directory.writing():
                safe_values = {
                    tag: _drop_unbinnable_histogram(summary) for tag, summary in values.items()
                }
                self._writer.write_stats(category, safe_values, step)

    def write_image(self, category: str, tag: str, image: Image.Image, step: int) -> None:
        if self._directory.is_writable:
            png = io.BytesIO()
            image.save(png, "PNG")  # add_image() would store it as RGB, several times larger.
            encoded = Summary.Image(
                height=image.height, width=image.width, encoded_image_string=png.getvalue()
            )
            with self._directory.writing():
                events = self._writer.summary_writers[category].file_writer
                events.add_summary(Summary(value=[Summary.Value(tag=tag, image=encoded)]), step)
                events.flush()

    def _handle_thread_error(self, failure: threading.ExceptHookArgs) -> None:
        """TensorBoard writes on a thread, which prints an error that the caller also gets."""
        is_tensorboard_thread = type(failure.thread).__module__.startswith("tensorboard.")
        if not (is_tensorboard_thread and isinstance(failure.exc_value, OSError)):
            self._previous_excepthook(failure)


class MapWriter:
    """Limits the rate of images, which would otherwise dominate the size of the event files."""

    def __init__(self, writers: Sequence[DeferredTensorboardWriter]):
        self._writers, self._next_time = writers, -math.inf

    def write_if_due(
        self, category: str, step: int, renderers: Mapping[str, Callable[[], Image.Image | None]]
    ) -> None:
        """`renderers` maps a tag to a function that returns its image, or None if it has none."""
        if time.monotonic() < self._next_time:
            return
        for tag, render in renderers.items():
            if image := render():
                self._next_time = time.monotonic() + MAP_INTERVAL_SECONDS
                for writer in self._writers:
                    writer.write_image(category, tag, image, step)


def _drop_unbinnable_histogram(summary: StatsSummary) -> StatsSummary:
    """torch fails on a histogram whose values all lie beyond its bins. Log only its mean."""
    is_histogram = summary.aggregation_method == StatsAggregationMethod.HISTOGRAM
    if is_histogram and not any(abs(value) < MAX_BIN_VALUE for value in summary.full_dist):
        return summary._replace(aggregation_method=StatsAggregationMethod.AVERAGE)
    return summary
