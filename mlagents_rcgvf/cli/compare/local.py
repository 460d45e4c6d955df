"""Runs a job as a child process on this machine."""

import json
import os
import subprocess
import sys
from collections.abc import Generator, Iterable
from contextlib import suppress

import psutil

from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.progress import read_progress

PROGRAM = "mlagents_rcgvf.cli.compare.learn"
POLL_INTERVAL_SECONDS = 0.5
THREAD_POOLS = ("OMP", "MKL", "OPENBLAS", "NUMBA")


def train_job(job: Job) -> Generator[float, None, None]:
    """Yield the completed fraction until the run ends. Closing the generator saves and stops it."""
    arguments = json.dumps(
        [str(job.run.root.absolute()), job.seed, job.until, job.is_single_threaded]
    )
    thread_limits = {f"{pool}_NUM_THREADS": "1" for pool in THREAD_POOLS if job.is_single_threaded}
    fraction = read_progress(job.run).fraction
    descendants: set[psutil.Process] = set()
    with job.run.console_log.open("ab") as console:
        child = psutil.Popen(
            [sys.executable, "-u", "-m", PROGRAM, arguments],
            stdin=subprocess.PIPE,  # The run stops at EOF, which this process's death causes too.
            stdout=console,
            stderr=console,
            env={**os.environ, **thread_limits},
            start_new_session=True,  # Ctrl-C must not interrupt the run during an update.
        )
        try:
            with child:
                while True:
                    with suppress(psutil.Error):
                        descendants.update(child.children(recursive=True))
                    with suppress(psutil.TimeoutExpired):
                        child.wait(POLL_INTERVAL_SECONDS)
                        break
                    with suppress(PermissionError):  # On Windows, while the file is replaced.
                        fraction = read_progress(job.run).fraction
                    yield fraction
        finally:
            kill_processes(descendants)  # A crashed trainer leaves its workers and players running.
        if child.returncode < 0:
            console.write(f"Killed by signal {-child.returncode}.\n".encode())


def kill_processes(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
