"""Atomic file writes: a kill or a full disk leaves either the old file or the new one."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mlagents_rcgvf.errors import UserError

REPLACE_RETRIES, RETRY_INTERVAL_SECONDS = 100, 0.05


def write_atomically(path: str | Path, write: Callable[[Path], object]) -> None:
    """Call `write` on a temporary file, flush that file to disk, and rename it to `path`."""
    temporary = Path(f"{path}.partial")
    try:
        temporary.unlink(missing_ok=True)  # In a downloaded run, it could be a symbolic link.
        write(temporary)
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        _replace_with_retries(temporary, path)
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _replace_with_retries(source: Path, target: str | Path) -> None:
    """Windows raises PermissionError while another process has either file open."""
    for _ in range(REPLACE_RETRIES):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(RETRY_INTERVAL_SECONDS)
    os.replace(source, target)
