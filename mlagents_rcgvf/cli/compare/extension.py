"""Decides whether a comparison's existing runs can continue under its current configs."""

from pathlib import Path
from typing import NamedTuple

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.progress import (
    FINISHED,
    UNFINISHED,
    Progress,
    has_trained,
    read_progress,
    write_compared_config,
    write_progress,
)
from mlagents_rcgvf.cli.compare.variants import encode_directory_name
from mlagents_rcgvf.cli.configs import (
    Config,
    copy_config,
    describe_differences,
    get_trainer_blocks,
    read_config,
)
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.events import EVENT_FILE_PATTERN

MAX_LISTED_DIRECTORIES = 5


class Extension(NamedTuple):
    """A higher `max_steps` for a run that has trained."""

    config: Config
    step_ratio: float  # The old `max_steps` divided by the new.

    def apply(self, run: RunPaths) -> None:
        """The config is written last, so that after a kill the extension is applied again."""
        status, fraction, until = read_progress(run)
        status = UNFINISHED if status == FINISHED else status
        write_progress(run, Progress(status, fraction * self.step_ratio, until))
        write_compared_config(run, self.config)


def plan_extensions(
    output_directory: Path, variants: dict[str, Config]
) -> dict[RunPaths, Extension]:
    """Return the extension of every existing seed. Raise if a config changed in another way."""
    extensions = {}
    blocked: dict[Path, dict[str, str]] = {}
    for name, config in variants.items():
        directory = output_directory / encode_directory_name(name)
        for run in map(RunPaths, sorted(directory.glob("seed-*"))):
            if any(run.root.glob(f"*/{EVENT_FILE_PATTERN}")) and not run.compared_config.exists():
                raise UserError(f"{run.root} is not a run of rcgvf compare. Use another --out.")
            if not has_trained(run) or (old := read_config(run.compared_config)) == config:
                continue
            if changes := describe_differences(_remove_max_steps(old), _remove_max_steps(config)):
                raise UserError(
                    f"{directory} holds runs of another config: {'; '.join(changes[:3])}. "
                    "Use another --out, or delete that directory."
                )
            # It imports torch, which a comparison that is already finished does not need.
            from mlagents_rcgvf.cli.compare.max_steps import compare_max_steps

            step_ratio, schedules = compare_max_steps(directory, old, config)
            if schedules:
                blocked[directory] = schedules
            elif step_ratio < 1:
                extensions[run] = Extension(config, step_ratio)
    if blocked:
        raise UserError(_describe_blocked_variants(blocked))
    return extensions


def _remove_max_steps(config: Config) -> Config:
    config = copy_config(config)
    for trainer in get_trainer_blocks(config):
        trainer.pop("max_steps", None)
    return config


def _describe_blocked_variants(blocked: dict[Path, dict[str, str]]) -> str:
    directories = ", ".join(map(str, list(blocked)[:MAX_LISTED_DIRECTORIES]))
    if len(blocked) > MAX_LISTED_DIRECTORIES:
        directories += f" and {len(blocked) - MAX_LISTED_DIRECTORIES} more"
    schedules = {key: value for overrides in blocked.values() for key, value in overrides.items()}
    return (
        f"The runs in {directories} cannot be extended, because max_steps sets the rate of "
        f"{', '.join(schedules)}. Longer runs would have trained differently from the start. "
        "To train longer, use another --out, or delete those runs. To add seeds instead, keep "
        "max_steps and raise --seeds. A new study can be extended later if it starts with: "
        + " ".join(sorted(set(schedules.values())))
    )
