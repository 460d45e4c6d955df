"""Shows a game's success statistic on the console, and logs what is needed to weight it."""

import logging
from collections.abc import Callable

from mlagents.trainers import stats
from mlagents.trainers.stats import ConsoleWriter, StatsSummary, TensorboardWriter
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod

from mlagents_rcgvf.compat import wrap
from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.metrics.summaries import TrainerInfo, convert_summary

Summary = dict[str, StatsSummary]


def install() -> None:
    wrap(ConsoleWriter, "write_stats", "self category values step", _write_console)
    wrap(TensorboardWriter, "write_stats", "self category values step", _write_tensorboard)


def _write_console(
    original: Callable, writer: ConsoleWriter, category: str, values: Summary, step: int
) -> None:
    scalars = convert_summary(values, category, TrainerInfo())
    labels = {tags.WIN_RATE: "Win Rate", tags.EXPLORER_SUCCESS: "Explorer Win Rate"}
    suffix = "".join(
        f" {label}: {scalars[tag]:.1%}." for tag, label in labels.items() if tag in scalars
    )

    def append_suffix(record: logging.LogRecord) -> bool:
        record.msg += suffix
        return True

    stats.logger.addFilter(append_suffix)  # The caller holds StatsReporter.lock.
    try:
        original(writer, category, values, step)
    finally:
        stats.logger.removeFilter(append_suffix)


def _write_tensorboard(
    original: Callable, writer: TensorboardWriter, category: str, values: Summary, step: int
) -> None:
    """A histogram of the episode lengths records how many episodes the win rate is a mean of."""
    if tags.EPISODE_LENGTH in values and tags.find_success_tag(values, category):
        lengths = StatsSummary(
            values[tags.EPISODE_LENGTH].full_dist, StatsAggregationMethod.HISTOGRAM
        )
        values = values | {tags.EPISODE_LENGTH: lengths}
    original(writer, category, values, step)
