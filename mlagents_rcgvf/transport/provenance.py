"""Records that this user has trained a run with the environment that its configuration names.

A build or a Gymnasium module is arbitrary code, and anyone can write any file of a run. Training
therefore stores an HMAC of the environment and its arguments, whose key is outside of every run.
"""

import hmac
import json
import os
import secrets
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from filelock import FileLock
from mlagents.trainers.settings import EnvironmentSettings
from mlagents_envs.env_utils import validate_environment_path
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.files import write_atomically

EDITOR = "editor"  # The value of --env that selects the Unity Editor.
HOME_VARIABLE = "RCGVF_HOME"
SIGNATURE_FILE = "run_logs/environment.signature"
KEY_BYTES = 32

logger = get_logger(__name__)


def sign_environment(run_directory: Path, settings: EnvironmentSettings) -> None:
    """Store the signature of `settings` in the run. A failure is only logged."""
    if not _runs_external_code(settings):
        return
    try:
        signature = _compute_signature(_read_key() or _create_key(), settings)
        write_atomically(run_directory / SIGNATURE_FILE, lambda path: path.write_bytes(signature))
    except (OSError, RuntimeError, UserError) as error:  # Path.home() raises RuntimeError.
        logger.warning(
            f"`rcgvf play` will need --env for this run, which could not be signed: {error} "
            f"(The variable {HOME_VARIABLE} sets the directory of the signing key.)"
        )


def is_environment_trusted(run_directory: Path, settings: EnvironmentSettings) -> bool:
    """Return whether `settings` runs no external code, or has this user's signature in the run."""
    if not _runs_external_code(settings):
        return True
    path = run_directory / SIGNATURE_FILE
    if not (path.is_file() and (key := _read_key())):
        return False
    return hmac.compare_digest(path.read_bytes(), _compute_signature(key, settings))


def _runs_external_code(settings: EnvironmentSettings) -> bool:
    return settings.env_path not in (None, EDITOR) and not settings.env_path.startswith("builtin:")


def _compute_signature(key: bytes, settings: EnvironmentSettings) -> bytes:
    content = [settings.env_path, _locate_code(settings.env_path), settings.env_args or []]
    return hmac.new(key, json.dumps(content).encode(), "sha256").hexdigest().encode()


def _locate_code(env_path: str) -> list[str]:
    """Return the absolute paths of what `env_path` would run, without running it.

    The same name refers to other code in another working directory, such as a downloaded project.
    """
    if env_path.startswith("gym:"):
        package = env_path.removeprefix("gym:").rpartition(":")[0].partition(".")[0]
        spec = PathFinder.find_spec(package, [*sys.path, os.getcwd()]) if package else None
        paths = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    else:
        paths = [validate_environment_path(env_path)]
    return sorted({os.path.realpath(path) for path in paths if path})


def _get_key_path() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or Path.home() / ".rcgvf", "signing.key")


def _read_key() -> bytes | None:
    path = _get_key_path()
    return path.read_bytes() if path.is_file() else None


def _create_key() -> bytes:
    def write_key(temporary: Path) -> None:
        temporary.touch(0o600)
        temporary.write_bytes(secrets.token_bytes(KEY_BYTES))

    path = _get_key_path()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # Several runs may start at once.
        if not _read_key():
            write_atomically(path, write_key)
    return path.read_bytes()
