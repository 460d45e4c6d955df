"""The state that `rcgvf compare` keeps in a run's directory."""

import json
from typing import NamedTuple

import yaml

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.configs import Config
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.metrics.targets import Target

UNFINISHED, FINISHED, STOPPED = "unfinished", "finished", "stopped at target"


class Progress(NamedTuple):
    status: str = UNFINISHED
    fraction: float = 0.0  # Of max_steps.
    until: Target | None = None  # The target of --until, if that has stopped the run.


def read_progress(run: RunPaths) -> Progress:
    try:
        saved = json.loads(run.progress.read_bytes())
    except (FileNotFoundError, ValueError):
        return Progress()
    value, is_win_rate = saved["until"], saved.get("until_is_win_rate", False)
    until = None if value is None else Target(value, is_win_rate)
    return Progress(saved["status"], saved["fraction"], until)


def write_progress(run: RunPaths, progress: Progress) -> None:
    value, is_win_rate = progress.until or (None, False)
    text = json.dumps(progress._asdict() | {"until": value, "until_is_win_rate": is_win_rate})
    write_atomically(run.progress, lambda path: path.write_text(text))


def has_trained(run: RunPaths) -> bool:
    """A run that failed before its first step has files too, but no weights worth keeping."""
    return read_progress(run).fraction > 0


def write_compared_config(run: RunPaths, config: Config) -> None:
    run.logs.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump(config, sort_keys=False)
    write_atomically(run.compared_config, lambda path: path.write_text(text))
