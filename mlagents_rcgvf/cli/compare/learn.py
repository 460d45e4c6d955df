"""The process of one job: `mlagents-learn`, with a stats writer that tracks and stops it.

It is a module and not the console script because ML-Agents overrides OMP_NUM_THREADS, and
because a signal from outside could arrive during an update or the final save.
"""

import json
import signal
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock
from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.stats import StatsReporter
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.local import kill_processes
from mlagents_rcgvf.cli.compare.parent import call_when_stdin_closes
from mlagents_rcgvf.cli.compare.progress import (
    FINISHED,
    STOPPED,
    Progress,
    has_trained,
    write_progress,
)
from mlagents_rcgvf.cli.options import is_editor
from mlagents_rcgvf.cli.ports import free_ports
from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.early_stopping import STEP_TAG, EarlyStoppingWriter, StopRule
from mlagents_rcgvf.metrics.targets import Target
from rcgvf_envs import catalog

PROGRESS_INTERVAL_SECONDS = 2
STEP_TIMEOUT_SECONDS = 10
SAVE_TIMEOUT_SECONDS = 60


@checked
class JobWriter(EarlyStoppingWriter):
    """Also writes the job's progress, and stops the run when the parent process requests it."""

    def __init__(self, job: Job):
        super().__init__(job.run.root, StopRule(job.until) if job.until else None)
        self._job = job
        self.is_stop_requested = False
        self._next_progress_time = 0.0

    def should_stop(self) -> bool:
        return self.is_stop_requested or self.is_solved()

    @override
    def on_add_stat(self, category: str, key: str, value: float, aggregation: Any = None) -> None:
        super().on_add_stat(category, key, value, aggregation)
        if key == STEP_TAG and time.monotonic() > self._next_progress_time:
            self._next_progress_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
            write_progress(self._job.run, Progress(fraction=self._compute_fraction()))

    def stop_or_kill(self) -> None:
        """Stop at the next step if one comes in time, and kill the run if it does not then end."""
        self.is_stop_requested = True
        time.sleep(STEP_TIMEOUT_SECONDS)
        self.stop_once()
        time.sleep(SAVE_TIMEOUT_SECONDS)
        kill_processes([*psutil.Process().children(recursive=True), psutil.Process()])

    def compute_final_progress(self) -> Progress:
        for behavior in self.max_steps:
            final = GlobalTrainingStatus.get_parameter_state(behavior, StatusType.FINAL_CHECKPOINT)
            self.steps[behavior] = final["steps"] if final else 0
        if (fraction := self._compute_fraction()) == 1:
            return Progress(FINISHED, 1.0)
        if self.is_solved():
            return Progress(STOPPED, fraction, self._job.until)
        # The config's `stop_when` has a writer of its own.
        if any(isinstance(w, EarlyStoppingWriter) and w.is_solved() for w in StatsReporter.writers):
            return Progress(STOPPED, fraction)
        return Progress(fraction=fraction)

    def _compute_fraction(self) -> float:
        steps = sum(min(self.steps.get(name, 0), limit) for name, limit in self.max_steps.items())
        return steps / (sum(self.max_steps.values()) or 1)


def run_job(job: Job) -> None:
    run, writer = job.run, JobWriter(job)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background shells ignore it.
    call_when_stdin_closes(writer.stop_or_kill)
    StatsReporter.add_writer(writer)
    if job.is_single_threaded:
        torch.set_num_threads(1)
    with FileLock(run.logs / "lock"):  # The run of a killed comparison may still be saving.
        if job.is_done():
            return
        options = learn.parse_command_line(
            [
                str(run.compared_config),
                f"--results-dir={run.root.parent}",
                f"--run-id={run.root.name}",
                f"--seed={job.seed}",
                "--resume" if has_trained(run) and run.find_checkpoints() else "--force",
            ]
        )
        env = options.env_settings
        is_build = not (is_editor(env) or catalog.is_python_environment(env.env_path))
        with free_ports(env.num_envs) if is_build else nullcontext(env.base_port) as env.base_port:
            learn.run_cli(options)
        write_progress(run, writer.compute_final_progress())
        if not job.is_done() and not writer.is_stop_requested:
            raise UserError("The environment quit before the run was over.")


def main() -> None:
    path, seed, until, is_single_threaded = json.loads(sys.argv[1])
    run_job(Job(RunPaths(Path(path)), seed, until and Target(*until), is_single_threaded))


if __name__ == "__main__":
    main()
