"""A program that reads a player's process id from stdin, and kills the player when stdin closes.

The operating system closes the pipe however its writer ends, even by `kill -9`.
"""

import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    if player_pid := sys.stdin.read():
        with suppress(OSError):  # Usually the player has exited already.
            if sys.platform == "win32":
                os.kill(int(player_pid), signal.SIGTERM)
            else:  # The whole group, because the process may be a launch script.
                os.killpg(int(player_pid), signal.SIGKILL)


if __name__ == "__main__":
    main()
