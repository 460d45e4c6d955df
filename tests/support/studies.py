"""Synthetic results directories, and helpers that call the `rcgvf` command."""

import csv
import subprocess
import sys
from pathlib import Path

import yaml
from mlagents.trainers.stats import StatsSummary
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from mlagents_rcgvf.cli.main import main
from mlagents_rcgvf.metrics.tags import EPISODE_LENGTH, RETURN

RCGVF = str(Path(sys.executable).with_name("rcgvf"))


def run_rcgvf(*arguments, **options):
    """Run the installed command in a subprocess."""
    return subprocess.run([RCGVF, *map(str, arguments)], capture_output=True, text=True, **options)


def call_main(*arguments):
    """Run the command in this process, which avoids the slow imports."""
    return main(list(map(str, arguments)))


def get_error_line(capsys, *arguments):
    capsys.readouterr()
    assert call_main(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    return line


def write_events(directory, points, start=0, tag=RETURN):
    """Write one event file from (step, seconds since its start, value or values by tag)."""
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"events.out.tfevents.{start}.host"
    with path.open("wb") as file:
        records = RecordWriter(file)
        records.write(Event(wall_time=start, file_version="brain.Event:2").SerializeToString())
        for step, seconds, value in points:
            for name, number in (value if isinstance(value, dict) else {tag: value}).items():
                summary = Summary(value=[Summary.Value(tag=name, simple_value=number)])
                event = Event(wall_time=start + seconds, step=step, summary=summary)
                records.write(event.SerializeToString())
    return path


def write_run(directory, returns, behavior="Game"):
    """Write a point every 1,000 steps and 30 seconds."""
    write_events(directory / behavior, [(1000 * i, 30 * i, x) for i, x in enumerate(returns, 1)])


def write_config(path, env_settings=None, **changes):
    trainer = {
        "trainer_type": "fast_ppo",
        "hyperparameters": {"batch_size": 128, "buffer_size": 256, "learning_rate": 0.003},
        "network_settings": {"hidden_units": 16, "num_layers": 1},
        "max_steps": 600,
        "summary_freq": 200,
    }
    lock = {"env_path": "builtin:lock", "env_args": ["horizon=3", "actions=2"]}
    config = {"env_settings": env_settings or lock, "default_settings": trainer | changes}
    path.write_text(yaml.safe_dump(config))
    return path


def write_summary(writers, step, returns, lengths=(), successes=()):
    """Pass a summary of the behavior Game to ML-Agents' stats writers."""
    logged = {
        RETURN: StatsSummary(list(returns), StatsAggregationMethod.HISTOGRAM),
        EPISODE_LENGTH: StatsSummary([n - 1 for n in lengths], StatsAggregationMethod.AVERAGE),
        "Game/Success": StatsSummary(list(successes), StatsAggregationMethod.AVERAGE),
        "Is Training": StatsSummary([1], StatsAggregationMethod.AVERAGE),
    }
    for writer in writers:
        writer.write_stats("Game", {tag: stats for tag, stats in logged.items() if stats.num}, step)


def read_report_csv(directory):
    with (directory / "report.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def load_events(directory):
    return EventAccumulator(str(directory)).Reload()
