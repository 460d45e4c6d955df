"""Runs jobs in parallel, with one progress bar."""

import signal
import sys
import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any

import psutil
from tqdm import tqdm

from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.local import POLL_INTERVAL_SECONDS, kill_processes
from mlagents_rcgvf.cli.compare.progress import read_progress
from mlagents_rcgvf.errors import UserError

TrainFunction = Callable[[Job], Generator[float, None, None]]
BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
LOG_INTERVAL_SECONDS = 60  # Between updates of the bar, if stderr is not a terminal.


class LineWriter:
    """Writes each update of the progress bar on a separate line, for a log file."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)


def run_jobs(
    jobs: Mapping[str, Job], train_job: TrainFunction, worker_count: int
) -> dict[str, str]:
    """Train `jobs`, and return the error of each failed job. Ctrl-C saves and stops them."""
    fractions = {name: read_progress(job.run).fraction for name, job in jobs.items()}
    failures: dict[str, str] = {}
    stop_event = threading.Event()

    def run_job(name: str, job: Job) -> None:
        if stop_event.is_set():
            return
        try:
            with closing(train_job(job)) as run:
                for fractions[name] in run:
                    if stop_event.is_set():
                        return
            if not job.is_done():
                log = job.run.console_log
                last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                failures[name] = f"{last_line.removeprefix('Error: ')} (see {log})"
        except (UserError, OSError) as error:
            failures[name] = str(error)
        fractions[name] = 1
        failure = f"FAILED: {failures[name]}" if name in failures else None
        tqdm.write(f"{name}: {failure or read_progress(job.run).status}", sys.stderr)

    def handle_signal(*_: Any) -> None:
        if stop_event.is_set():
            kill_processes(psutil.Process().children(recursive=True))
        stop_event.set()

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    bar = tqdm(
        desc=f"0/{len(jobs)} runs",
        total=len(jobs),
        initial=sum(fractions.values()),
        bar_format=BAR_FORMAT,
        smoothing=0,
        miniters=0,
        file=sys.stderr if sys.stderr.isatty() else LineWriter(),
        mininterval=POLL_INTERVAL_SECONDS if sys.stderr.isatty() else LOG_INTERVAL_SECONDS,
    )
    try:
        with bar, ThreadPoolExecutor(worker_count) as pool:
            futures = [pool.submit(run_job, name, job) for name, job in jobs.items()]
            pending = set(futures)
            while pending and not stop_event.is_set():
                pending = wait(pending, POLL_INTERVAL_SECONDS).not_done
                bar.set_description_str(f"{len(jobs) - len(pending)}/{len(jobs)} runs", False)
                bar.update(min(sum(fractions.values()), len(jobs)) - bar.n)
            if stop_event.is_set():
                tqdm.write("Stopping the runs. Ctrl-C again skips their saving.", sys.stderr)
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    for future in futures:
        future.result()
    if stop_event.is_set():
        print("Stopped. The same command continues the comparison.", file=sys.stderr)
        raise KeyboardInterrupt
    return failures
