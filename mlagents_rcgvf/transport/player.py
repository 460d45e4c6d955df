"""The connection to one Unity player, which is either a build or the Editor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from mlagents.trainers.settings import RunOptions
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import (
    UnityCommunicatorStoppedException,
    UnityEnvironmentException,
    UnityException,
    UnityTimeOutException,
)
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.transport.process import GuardedProcess
from mlagents_rcgvf.transport.protocol import (
    QUIT_MESSAGE,
    MissingHandshakeError,
    Protocol,
    RepeatedHandshakeError,
)
from mlagents_rcgvf.transport.server import EventQueue, Server

logger = get_logger(__name__)


class EditorStoppedError(UnityException):
    """The user pressed Stop. The Editor connects again at the next Play."""


class EditorRestartedError(UnityException):
    """The user pressed Play, and no Stop had arrived. The Editor has probably crashed."""


class Player(ABC):
    def __init__(self, protocol: Protocol, events: EventQueue, port: int, timeout: int):
        self.protocol, self.worker_id = protocol, protocol.worker_id
        self.is_waiting = True  # For Unity's next step.
        self._timeout, self._idle_seconds = timeout, 0.0
        self._has_sent_quit = False
        self._server = Server(events, port)

    def receive_step(self) -> bool:
        """Read the pending message, if any. Return whether `protocol.step` is a new step."""
        if not self.is_waiting or (message := self._server.get_message()) is None:
            return False
        self._idle_seconds = 0
        if handshake_reply := self.protocol.read_message(message):
            self.send_message(handshake_reply)
        else:
            self.is_waiting = False
        return not self.is_waiting

    def send_message(self, message: bytes) -> None:
        self.is_waiting = True
        self._server.send_reply(message)

    def request_quit(self) -> bool:
        """Reply with a quit command if a call is pending. Return whether the player can close."""
        if self._server.can_reply:
            self._has_sent_quit = True
            self.send_message(QUIT_MESSAGE)
        return self._has_timed_out or not self.protocol.is_connected or self._has_quit()

    def close(self) -> None:
        self._server.close()

    @abstractmethod
    def check_health(self, elapsed_seconds: float) -> None:
        """Add `elapsed_seconds` to the idle time, and raise if no step can be expected any more."""

    @abstractmethod
    def _has_quit(self) -> bool: ...

    @property
    def _has_timed_out(self) -> bool:
        return self._idle_seconds > self._timeout


class BuildPlayer(Player):
    def __init__(
        self,
        protocol: Protocol,
        events: EventQueue,
        options: RunOptions,
        log_directory: Path | None,
    ):
        settings = options.env_settings
        port = settings.base_port + protocol.worker_id
        super().__init__(protocol, events, port, settings.timeout_wait)
        try:
            arguments = self._build_arguments(options, port, log_directory)
            self._process = GuardedProcess(settings.env_path, arguments)
        except BaseException:
            super().close()
            raise

    def check_health(self, elapsed_seconds: float) -> None:
        self._idle_seconds += elapsed_seconds
        code = self._process.get_exit_code()
        # A launch script may exit with 0 and leave the game running. ML-Agents waits as long.
        if code or (code == 0 and self._idle_seconds > self._timeout / 10):
            raise UnityEnvironmentException(UnityEnvironment._returncode_to_env_message(code))
        if self._has_timed_out:
            raise UnityTimeOutException(
                f"The Unity environment took too long to respond (--timeout-wait is "
                f"{self._timeout} s). Check that it starts without a click, that its agents' "
                "Behavior Type is Default, and that a build on a machine without a display gets "
                "--no-graphics."
            )

    def close(self) -> None:
        super().close()
        self._process.kill()

    def _has_quit(self) -> bool:
        return self._process.get_exit_code() is not None

    def _build_arguments(
        self, options: RunOptions, port: int, log_directory: Path | None
    ) -> list[str]:
        engine, env_args = options.engine_settings, options.env_settings.env_args or []
        is_headless = engine.no_graphics or (engine.no_graphics_monitor and self.worker_id != 0)
        arguments = ["-nographics", "-batchmode"] if is_headless else []
        arguments += ["--mlagents-port", str(port)]
        if log_directory and "-logfile" not in map(str.lower, env_args):
            arguments += ["-logFile", str(log_directory / f"Player-{self.worker_id}.log")]
        return arguments + env_args


class EditorPlayer(Player):
    """Each Play starts a new session with a new `protocol`. The server stays open between them."""

    def __init__(self, create_protocol: Callable[[], Protocol], events: EventQueue, timeout: int):
        super().__init__(create_protocol(), events, UnityEnvironment.DEFAULT_EDITOR_PORT, timeout)
        self._create_protocol = create_protocol
        self._has_ever_connected = False

    def receive_step(self) -> bool:
        try:
            has_step = super().receive_step()
        except UnityCommunicatorStoppedException:
            self._end_session()
            raise EditorStoppedError("The Editor has left Play mode.") from None
        except RepeatedHandshakeError:
            self.protocol = self._create_protocol()  # It reads the handshake, which stays pending.
            raise EditorRestartedError("The Editor has started Play mode again.") from None
        except MissingHandshakeError:
            self._end_session()
            logger.warning("The Editor was still playing for an earlier run. Press Play again.")
            return False
        self._has_ever_connected |= self.protocol.is_connected
        return has_step

    def check_health(self, elapsed_seconds: float) -> None:
        """Only the first Play has a timeout. A pause or a breakpoint may last for any time."""
        had_timed_out = self._has_timed_out
        self._idle_seconds += elapsed_seconds
        if self._has_timed_out and not self._has_ever_connected:
            raise UnityTimeOutException(
                f"The Unity Editor took too long to respond (--timeout-wait is {self._timeout} s). "
                "Press Play sooner, and check that the scene has an agent whose Behavior Type is "
                "Default."
            )
        if self._has_timed_out and not had_timed_out and self.protocol.is_connected:
            logger.warning(
                f"The Editor has sent nothing for {self._timeout} s. The run waits for it, and "
                "Ctrl-C ends the run. If the Editor is not paused, check that Run In Background "
                "is on, and that an agent with the Behavior Type Default requests decisions."
            )

    def _has_quit(self) -> bool:
        return self._has_sent_quit

    def _end_session(self) -> None:
        self.send_message(QUIT_MESSAGE)  # The Editor's main thread is blocked until the reply.
        self.protocol = self._create_protocol()
