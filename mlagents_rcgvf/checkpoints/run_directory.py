"""A run's directory: its write lock, and the files that belong to no single behavior."""

import json
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from filelock import FileLock, Timeout
from mlagents.trainers.directory_utils import validate_existing_directories
from mlagents.trainers.exception import TrainerError, UnityTrainerException
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents_envs.logging_util import get_logger
from mlagents_envs.timers import get_timer_tree

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.files import write_atomically

logger = get_logger(__name__)


class RunDirectory:
    """Nothing in it is replaced before `start_writing`, so a failed start changes nothing."""

    def __init__(self, options: RunOptions):
        self._options = options
        settings = options.checkpoint_settings
        self.paths = RunPaths(Path(settings.write_path))
        self.path, self.logs = self.paths.root, self.paths.logs
        self._status, self._writer = self.paths.training_status, self.logs / "writer.txt"
        self._writer_id = f"process {os.getpid()} on {socket.gethostname()}"
        self._status_lock = threading.Lock()  # Each threaded trainer saves on its own thread.
        self.read_only = settings.inference and os.path.isdir(self.path)
        self.is_writable = False
        self.previous_env_path: str | None = None  # Of the run that is resumed.

    @contextmanager
    def open(self) -> Iterator[None]:
        settings = self._options.checkpoint_settings
        try:
            validate_existing_directories(
                settings.write_path, settings.resume, settings.force, settings.maybe_init_path
            )
        except UnityTrainerException as error:
            raise UserError(f"{self.path}: {error}") from None
        if self.read_only:
            logger.info(
                f"--inference changes nothing in {self.path}. For charts of it, pass "
                f"--initialize-from {settings.run_id} and a new --run-id instead."
            )
        with self._acquire_lock():
            if settings.resume:
                self._read_status()
                with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
                    previous = yaml.safe_load(self.paths.configuration.read_bytes())
                    self.previous_env_path = previous["env_settings"]["env_path"]
            try:
                yield
            finally:
                if self.is_writable:
                    self.is_writable = False
                    self.write_status()
                    self._write(self.paths.timers, json.dumps(get_timer_tree(), indent=4))

    def start_writing(self) -> None:
        """Call whenever new behaviors have been built and loaded."""
        if not self.read_only:
            settings = yaml.dump(self._options.as_dict(), sort_keys=False)
            self._write(self.paths.configuration, settings)
            self.write_status()
            self.is_writable = True

    def write_status(self) -> None:
        """The curriculum's lesson is in this file, which ML-Agents writes only on a clean exit."""
        with self.writing(), self._status_lock:
            write_atomically(self._status, GlobalTrainingStatus.save_state)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Deleting the directory deletes its lock, and another run may have recreated it since."""
        with self._translate_errors():
            if not (
                self._writer.exists() and self._writer.read_bytes() == self._writer_id.encode()
            ):
                raise UserError(f"{self.path} was deleted, moved or replaced, so the run stopped.")
            yield

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        """The system releases this lock when its process ends, however that happens."""
        lock = FileLock(self.logs / "writer.lock", timeout=0)
        try:
            if not self.read_only:
                with self._translate_errors():
                    self.logs.mkdir(parents=True, exist_ok=True)
                    lock.acquire()
                    self._writer.write_bytes(self._writer_id.encode())
            yield
        finally:
            lock.release()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise UserError(
                f"Another run is writing to {self.path}. Stop it first, or use another --run-id."
            ) from None
        except OSError as error:
            raise UserError(f"Could not write to {self.path}: {error.strerror or error}.") from None

    def _write(self, path: Path, text: str) -> None:
        with self.writing():
            write_atomically(path, lambda temporary: temporary.write_text(text, "utf-8"))

    def _read_status(self) -> None:
        try:
            GlobalTrainingStatus.load_state(str(self._status))
        except (OSError, ValueError, TrainerError) as error:
            raise UserError(
                f"Could not read {self._status} ({error}). Delete it to resume without it; a "
                "curriculum then starts at its first lesson."
            ) from None
