"""The setup of a worker process, before it creates its Python environment."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from mlagents_envs.base_env import BaseEnv

CLOSE_TIMEOUT_SECONDS = 15


def start_worker(factory: Callable[..., BaseEnv], *args: Any) -> BaseEnv:
    # The trainer saves, and then closes its workers. A child would inherit SIG_IGN, not a handler.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_exit_after_trainer, daemon=True).start()
    return factory(*args)


def _exit_after_trainer() -> None:
    """A forked worker holds both ends of its pipe, so it would outlive a killed trainer."""
    trainer: Any = multiprocessing.parent_process()
    parent_pid = os.getppid()  # Workers forked later keep the sentinel of is_alive() open.
    while trainer.is_alive() and os.getppid() == parent_pid:
        trainer.join(1)
    _interrupt_main_thread()  # ML-Agents then closes the environment.
    time.sleep(CLOSE_TIMEOUT_SECONDS)
    os._exit(1)


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":  # There, os.kill terminates the process without running a handler.
        signal.raise_signal(signal.SIGINT)
    else:  # raise_signal would not interrupt a system call of the main thread.
        os.kill(os.getpid(), signal.SIGINT)
