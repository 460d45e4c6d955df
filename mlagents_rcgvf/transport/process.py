"""A Unity build's process, which does not outlive the process that launched it.

`env_utils.launch_executable` puts a build in a session of its own, where no signal to the trainer
reaches it. ML-Agents therefore leaves the build running when the trainer is killed.
"""

import subprocess
import sys
from typing import Any

from mlagents_envs import env_utils

from mlagents_rcgvf.transport import guard


class GuardedProcess:
    def __init__(self, env_path: str, arguments: list[str]):
        command = [sys.executable, "-I", "-S", guard.__file__]
        guard_process: Any = subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, start_new_session=True
        )
        self._guard = guard_process
        try:
            self._process: subprocess.Popen = env_utils.launch_executable(env_path, arguments)
        except BaseException:
            self._guard.communicate()
            raise
        self._guard.stdin.write(str(self._process.pid).encode())

    def get_exit_code(self) -> int | None:
        return self._process.poll()

    def kill(self) -> None:
        self._guard.communicate()  # Closes the guard's stdin, so it kills the process group.
        self._process.wait()
