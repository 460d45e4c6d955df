"""`mlagents-learn` ends any error with a traceback, which obscures a message meant for users."""

import io
import logging
import sys
from typing import Any

from mlagents.trainers.exception import TrainerConfigError
from mlagents.trainers.poca import optimizer_torch as poca
from mlagents_envs.exception import UnityEnvironmentException, UnityTimeOutException

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.settings.signals import SignalType
from rcgvf_envs.batched import EnvError

USER_ERRORS = (
    UserError,
    EnvError,
    TrainerConfigError,
    UnityEnvironmentException,
    UnityTimeOutException,
)


def install() -> None:
    previous = sys.excepthook

    def show_error(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        if isinstance(error, USER_ERRORS):
            cause = (
                isinstance(error, TrainerConfigError) and error.__cause__
            )  # YAML names the line.
            print("Error:", error, *str(cause or "").split(), file=sys.stderr)
        else:
            previous(kind, error, traceback)

    sys.excepthook = show_error
    poca.logger.addFilter(_is_relevant_warning)


def _is_relevant_warning(record: logging.LogRecord) -> bool:
    """POCA calls every signal but `extrinsic` unsupported. The plugin's signals are supported."""
    warnings = (f"Reward signal {kind.value.capitalize()} is not supported" for kind in SignalType)
    return not record.getMessage().startswith(tuple(warnings))


def escape_unprintable() -> None:
    """Print a name that the output's code page lacks as escapes, as stderr does, and do not fail.

    Call it after ML-Agents' logo, which relies on that failure to fall back to plain text.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
