"""Runs updates on other threads while the game continues."""

import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from mlagents.torch_utils import default_device

Stats = list[dict[str, float]]


def use_training_device() -> AbstractContextManager:
    """torch's default device is per thread. Setting it to the CPU would only slow each call."""
    return default_device() if default_device().type != "cpu" else nullcontext()


def _run_on_training_device(update: Callable[[], Stats]) -> Stats:
    with use_training_device():
        return update()


class BackgroundUpdater:
    def __init__(self, add_stat: Callable[[str, float], None]):
        self._add_stat = add_stat
        self._executor = ThreadPoolExecutor(2)
        self._futures: list[Future[Stats]] = []
        # glibc returns blocks to the system until a larger one (up to 32 MB) has been freed.
        # Freeing one now spares every update the page faults of new memory.
        np.empty(31 * 2**20, np.uint8)

    def submit(self, update: Callable[[], Stats]) -> Future[Stats]:
        self._futures.append(future := self._executor.submit(_run_on_training_device, update))
        if os.environ.get("OMP_NUM_THREADS") == "1":  # The usual way to request a single core.
            wait([future])
        return future

    def join(self) -> None:
        """Wait for all submitted updates, and report their statistics or raise their errors."""
        if self._futures:
            wait(self._futures)
            finished, self._futures = self._futures, []
            for future in finished:
                self.report_means(future.result())

    def report_means(self, stats: Stats) -> None:
        values_by_tag = defaultdict(list)
        for entry in stats:
            for tag, value in entry.items():
                values_by_tag[tag].append(value)
        for tag, values in values_by_tag.items():
            self._add_stat(tag, float(np.mean(values)))
