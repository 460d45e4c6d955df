"""Runs Python environments. ML-Agents' manager busy-waits, and hangs if a worker dies."""

import atexit
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import wait
from queue import Empty
from typing import Any

from mlagents.trainers.env_manager import EnvironmentStep, EnvManager
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.simple_env_manager import SimpleEnvManager
from mlagents.trainers.subprocess_env_manager import (
    WORKER_SHUTDOWN_TIMEOUT_S,
    EnvironmentCommand,
    EnvironmentResponse,
    SubprocessEnvManager,
    UnityEnvWorker,
)
from mlagents_envs.exception import UnityCommunicationException
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.finite import require_finite
from mlagents_rcgvf.transport.python_factory import PythonFactory
from mlagents_rcgvf.transport.worker import start_worker


@checked
class FiniteCheckingManager(EnvManager):
    @override
    def _process_step_infos(self, step_infos: list[EnvironmentStep]) -> int:
        for step in step_infos:
            for behavior, steps in step.current_all_step_result.items():
                if behavior in self.policies:
                    require_finite(steps, behavior, self.policies[behavior].behavior_spec)
        return super()._process_step_infos(step_infos)


@checked
class InProcessManager(FiniteCheckingManager, SimpleEnvManager):
    """One Python environment needs no worker: the round trip would cost more than its step."""

    def __init__(self, factory: PythonFactory):
        self._stats = StatsSideChannel()
        parameters = EnvironmentParametersChannel()
        super().__init__(factory(0, [self._stats, parameters]), parameters)

    @override
    def _step(self) -> list[EnvironmentStep]:
        (step,) = super()._step()
        return [step._replace(environment_stats=self._stats.get_and_reset_stats())]


class ResponseWriter:
    """Replaces a worker's end of the shared step queue with its own pipe."""

    def __init__(self, pipe: Any):
        self._pipe = pipe

    def put(self, response: EnvironmentResponse) -> None:
        self._pipe.send(response)

    def close(self) -> None:
        self._pipe.close()


class ResponseReader:
    """The trainer's end of those pipes. Unlike a shared queue, a pipe reports a dead writer."""

    def __init__(self) -> None:
        self.workers: dict[Any, UnityEnvWorker] = {}
        self.responses: deque[EnvironmentResponse] = deque()

    def receive(self, timeout: float | None) -> None:
        ready: list[Any] = wait(list(self.workers), timeout)
        for pipe in ready:
            try:
                response = pipe.recv()
            except (EOFError, OSError):
                worker = self.workers[pipe]
                worker.process.join(1)
                error = UserError(
                    f"Environment worker {worker.worker_id} died (exit code "
                    f"{worker.process.exitcode}), so training stopped. Continue with --resume."
                )
                response = EnvironmentResponse(EnvironmentCommand.CLOSED, worker.worker_id, None)
                self.responses.append(
                    response._replace(cmd=EnvironmentCommand.ENV_EXITED, payload=error)
                )
            self.responses.append(response)
            if response.cmd == EnvironmentCommand.CLOSED:
                del self.workers[pipe]

    def empty(self) -> bool:
        if not self.responses:
            self.receive(0)
        return not self.responses

    def get_nowait(self) -> EnvironmentResponse:
        if self.empty():
            raise Empty
        return self.responses.popleft()


@checked
class WorkerManager(FiniteCheckingManager, SubprocessEnvManager):
    def __init__(self, factory: Callable, options: RunOptions, num_envs: int):
        self._inbox = ResponseReader()
        super().__init__(partial(start_worker, factory), options, num_envs)
        self.step_queue = self._inbox

    @override
    def create_worker(
        self, worker_id: int, step_queue: Any, env_factory: Any, run_options: Any
    ) -> UnityEnvWorker:
        if worker_id < len(self.env_workers):  # A restart. The old worker may hang as it exits.
            _kill_worker(self.env_workers[worker_id])
        reader, writer = Pipe(duplex=False)
        with writer:
            worker = super().create_worker(
                worker_id, ResponseWriter(writer), env_factory, run_options
            )
        self._inbox.workers[reader] = worker
        atexit.register(worker.process.kill)  # Or Python joins it if close() is interrupted.
        return worker

    @property
    @override
    def training_behaviors(self) -> Any:
        self._await_steps()  # A worker that is still writing its step could not answer.
        return super().training_behaviors

    @override
    def close(self) -> None:
        for worker in self.env_workers:
            with suppress(OSError):
                worker.request_close()
        deadline = time.monotonic() + WORKER_SHUTDOWN_TIMEOUT_S
        while self._inbox.workers and (remaining_seconds := deadline - time.monotonic()) > 0:
            self._inbox.receive(remaining_seconds)
        for worker in self.env_workers:
            _kill_worker(worker)

    @override
    def _queue_steps(self) -> None:
        for worker in self.env_workers:
            if not worker.waiting:
                actions = worker.previous_all_action_info = self._take_step(worker.previous_step)
                worker.waiting = True
                env_actions = {
                    name: a._replace(action=None, outputs={}) for name, a in actions.items()
                }
                with suppress(UnityCommunicationException):  # Its pipe will report the cause.
                    worker.send(EnvironmentCommand.STEP, env_actions)
        if not self._inbox.responses:
            self._inbox.receive(None)

    @override
    def _restart_failed_workers(self, first_failure: EnvironmentResponse) -> None:
        # A worker can die just after it delivers a step. The base class must wait for CLOSED.
        self.env_workers[first_failure.worker_id].waiting = True
        super()._restart_failed_workers(first_failure)

    def _await_steps(self) -> None:
        waiting = {worker.worker_id for worker in self.env_workers if worker.waiting}
        while waiting - {response.worker_id for response in self._inbox.responses}:
            self._inbox.receive(None)


def _kill_worker(worker: UnityEnvWorker) -> None:
    worker.process.join(1)
    worker.process.kill()
    worker.process.join()
