"""Ctrl-C and SIGTERM, turned into a request that is honored between updates.

A KeyboardInterrupt raised wherever the program happens to be can interrupt an update or a save.
It can also be lost: Python drops exceptions in callbacks from C, such as numba's compiler's.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")


class StopRequest:
    def __init__(self) -> None:
        self._requested = False
        self._interruptible = False

    def call_interruptibly(self, call: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Make a call that is safe to abandon. Raises KeyboardInterrupt if a stop is requested."""
        try:
            self._interruptible = True
            self._raise_if_requested()
            return call(*args, **kwargs)
        finally:
            self._interruptible = False
            self._raise_if_requested()  # The call may have swallowed or replaced the interrupt.

    def call_uninterruptibly(self, call: Callable[[], object]) -> None:
        """Inside `call_interruptibly`, defer a stop request until `call` has returned."""
        was_interruptible, self._interruptible = self._interruptible, False
        try:
            call()
        finally:
            self._interruptible = was_interruptible
        self._raise_if_requested()

    def handle_signal(self, *_: Any) -> None:
        if not self._requested:
            self._requested = True
            with suppress(OSError):  # The terminal may be gone, and print() is not reentrant.
                os.write(2, b"Stopping. An update that is in progress is finished first.\n")
        if self._interruptible:
            raise KeyboardInterrupt

    def _raise_if_requested(self) -> None:
        if self._requested:
            raise KeyboardInterrupt


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    stop = StopRequest()
    with ExitStack() as restore, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():  # Only it may set handlers.
            for kind in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, kind, signal.signal(kind, stop.handle_signal))
        yield stop
