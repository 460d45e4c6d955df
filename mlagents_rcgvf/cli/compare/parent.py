"""Detects that `rcgvf compare` has closed this process's stdin, or has died."""

import os
import threading
from collections.abc import Callable

STDIN = 0


def call_when_stdin_closes(callback: Callable[[], None]) -> None:
    """Call `callback` on a daemon thread. From now on, stdin is the null device.

    On Windows, a pending read on a pipe blocks every other use of its handle, and Python queries
    stdin when it starts. A child process that inherited the pipe would hang (cpython#78961), so
    the thread reads from a duplicate that is not inherited.
    """
    pipe = os.dup(STDIN)
    with open(os.devnull, "rb") as null_device:
        os.dup2(null_device.fileno(), STDIN)

    def wait_for_eof() -> None:
        os.read(pipe, 1)  # A buffered read would hold a lock that a forked child needs.
        callback()

    threading.Thread(target=wait_for_eof, daemon=True).start()
