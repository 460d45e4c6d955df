"""Runs a job as a Ray task. Its directory is transferred as a zip archive, so no disk is shared."""

import io
import logging
import os
import shutil
import tempfile
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare import local
from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.progress import read_progress
from mlagents_rcgvf.cli.compare.schedule import TrainFunction
from mlagents_rcgvf.errors import UserError

MAX_ATTEMPTS = 4  # For a run whose node or worker is lost.


@contextmanager
def connect_to_cluster(address: str, cores_per_run: int) -> Iterator[tuple[TrainFunction, int]]:
    """Yield a function that trains on the cluster, and the cluster's number of cores."""
    if find_spec("ray") is None:
        raise UserError("--ray needs Ray, here and on every node: pip install ray")
    if "://" in address or address == "local":
        raise UserError(
            "--ray takes HOST:PORT or 'auto', on a machine that is part of the cluster."
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise UserError(f"Could not join the Ray cluster at {address}: {error}") from None
    try:
        cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        if max(cores) < cores_per_run:
            raise UserError(
                f"No node of the cluster has the {cores_per_run} CPUs that a run needs."
            )
        yield partial(_train_job, cores=cores_per_run), sum(cores)
    finally:
        ray.shutdown()


def _train_job(job: Job, cores: int) -> Generator[float, None, None]:
    import ray

    # Ray's own retries would start from the directory as it was first sent, not from a checkpoint.
    task = ray.remote(num_cpus=cores, max_retries=0)(_train_on_node)
    fraction = read_progress(job.run).fraction
    for attempt in range(1, MAX_ATTEMPTS + 1):
        stream: Any = task.remote(job, pack_directory(job.run.root))
        try:
            while True:
                if ray.wait([stream], timeout=local.POLL_INTERVAL_SECONDS)[0]:
                    if (message := next(stream, None)) is None:
                        return
                    payload = ray.get(message)
                    if isinstance(payload, float):
                        fraction = payload
                    else:
                        unpack_directory(payload, job.run.root)
                yield fraction
        except ray.exceptions.RayTaskError as error:
            raise UserError(f"On its node: {error.cause!r}") from None
        except ray.exceptions.RayError as error:
            if attempt == MAX_ATTEMPTS:
                raise UserError(
                    f"Its worker was lost {MAX_ATTEMPTS} times, last with {type(error).__name__}."
                ) from None
        finally:
            ray.cancel(stream, force=True)  # The trainer stops when it loses this parent.


def _train_on_node(job: Job, archive_data: bytes) -> Iterator[float | bytes]:
    """Yield the completed fraction, and an archive after each checkpoint and at the end."""
    with tempfile.TemporaryDirectory(prefix="rcgvf-") as temporary:
        run = RunPaths(Path(temporary, job.run.root.name))
        unpack_directory(archive_data, run.root)
        sent_times = _get_checkpoint_times(run)
        with closing(local.train_job(replace(job, run=run))) as fractions:
            for fraction in fractions:
                yield float(fraction)
                if (times := _get_checkpoint_times(run)) != sent_times:
                    with suppress(FileNotFoundError):  # ML-Agents is pruning old checkpoints.
                        yield pack_directory(run.root)
                        sent_times = times
        yield pack_directory(run.root)


def _get_checkpoint_times(run: RunPaths) -> list[int]:
    return [file.stat().st_mtime_ns for file in run.find_checkpoints()]


def pack_directory(directory: Path) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for file in directory.rglob("*"):
            archive.write(file, file.relative_to(directory))
    return data.getvalue()


def unpack_directory(archive_data: bytes, directory: Path) -> None:
    """Replace `directory`, but only after the archive has been extracted completely."""
    with tempfile.TemporaryDirectory(prefix=".", dir=directory.parent) as temporary:
        zipfile.ZipFile(io.BytesIO(archive_data)).extractall(Path(temporary, "new"))
        shutil.rmtree(directory, ignore_errors=True)
        Path(temporary, "new").rename(directory)
