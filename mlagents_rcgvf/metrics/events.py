"""Reads the summaries of one behavior of one run from its TensorBoard event files."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event

from mlagents_rcgvf.metrics.records import read_records
from mlagents_rcgvf.metrics.summaries import (
    Scalars,
    TrainerInfo,
    describe_histogram,
    normalize_scalars,
)
from mlagents_rcgvf.metrics.tags import COUNT_SUFFIX

EVENT_FILE_PATTERN = "events.out.tfevents.*"
SETTINGS_TAG = "Hyperparameters/text_summary"


class Curve(NamedTuple):
    steps: np.ndarray
    minutes: np.ndarray
    values: np.ndarray


class Log(NamedTuple):
    minutes: dict[int, float]  # By step, in increasing order, like `scalars`.
    scalars: dict[int, Scalars]
    corrupt_files: list[Path]
    trainer: TrainerInfo  # Of the last start.

    def get_curves(self) -> dict[str, Curve]:
        points = defaultdict(list)
        for step, scalars in self.scalars.items():
            for tag, value in scalars.items():
                if math.isfinite(value):
                    points[tag].append((step, self.minutes[step], value))
        return {tag: Curve(*np.array(rows).T) for tag, rows in points.items()}


class EventFile(NamedTuple):
    """Each start of `mlagents-learn` writes one. Times are in seconds."""

    path: Path
    start_time: float
    times: dict[int, float]  # By step, like `scalars`.
    scalars: dict[int, Scalars]
    is_intact: bool
    trainer: TrainerInfo


def read_log(directory: Path) -> Log:
    """Merge the event files in `directory`, without pauses or steps that a resume repeated."""
    files = sorted(
        map(_read_event_file, directory.glob(EVENT_FILE_PATTERN)), key=lambda f: f.start_time
    )
    seconds: dict[int, float] = {}
    scalars: dict[int, Scalars] = {}
    trainer = TrainerInfo()
    for file in files:
        if not file.times:
            continue
        first_step = min(file.times)
        seconds = {step: time for step, time in seconds.items() if step < first_step}
        origin = file.start_time
        if last_step := max(seconds, default=0):
            # No file records when training stopped, so the gap is extrapolated at the mean speed.
            origin = file.times[first_step] - seconds[last_step] * first_step / last_step
        seconds |= {step: time - origin for step, time in file.times.items()}
        scalars |= file.scalars
        trainer = file.trainer
    return Log(
        {step: seconds[step] / 60 for step in sorted(seconds)},
        {step: scalars[step] for step in sorted(seconds)},
        [file.path for file in files if not file.is_intact],
        trainer,
    )


def _read_event_file(path: Path) -> EventFile:
    records, is_intact = read_records(path.read_bytes())
    start_time, trainer = math.inf, TrainerInfo()
    times: dict[int, float] = {}
    logged: dict[int, dict[str, float]] = defaultdict(dict)
    for event in map(Event.FromString, records):
        start_time = min(start_time, event.wall_time)
        for value in event.summary.value:
            if value.HasField("simple_value"):
                times.setdefault(event.step, event.wall_time)
                logged[event.step][value.tag] = value.simple_value
            elif value.HasField("histo"):
                tag, histo = value.tag.removesuffix(COUNT_SUFFIX), value.histo
                logged[event.step] |= describe_histogram(tag, histo.num, histo.min, histo.max)
            elif value.tag == SETTINGS_TAG:
                trainer = _parse_settings(value.tensor.string_val[0].decode())
    if times and not is_intact:
        del times[max(times)]  # That summary may be incomplete.
    behavior = path.resolve().parent.name
    scalars = {step: normalize_scalars(logged[step], behavior, trainer) for step in times}
    return EventFile(path, start_time, times, scalars, is_intact, trainer)


def _parse_settings(text: str) -> TrainerInfo:
    """Parse the output of ML-Agents' `_dict_to_str`. It indents by a tab and pairs of spaces."""

    def find_group(pattern: str) -> str:
        match = re.search(pattern, text)
        return match[1] if match else ""

    hyperparameters = find_group(r"\thyperparameters:\t\n((?:\t  .*\n)*)")
    return TrainerInfo(
        find_group(r"\ttrainer_type:\t(\S+)"),
        float(find_group(r"(?s)\sextrinsic:.*?\sstrength:\t(\S+)") or 0),
        frozenset(re.findall(r"\t  (\w+):", hyperparameters)),
    )
