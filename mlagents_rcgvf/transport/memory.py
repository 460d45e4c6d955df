"""Estimates how much memory gRPC has buffered, which its API does not report."""

import time
from typing import NamedTuple

import psutil

MIN_THREAD_CPU_SHARE = 0.8


class ResourceUsage(NamedTuple):
    resident_bytes: int
    process_seconds: float  # CPU time, like the next.
    thread_seconds: float


def get_resource_usage() -> ResourceUsage:
    resident_bytes = psutil.Process().memory_info().rss
    return ResourceUsage(resident_bytes, time.process_time(), time.thread_time())


def estimate_thread_allocation(before: ResourceUsage, after: ResourceUsage) -> int:
    """Return the growth of resident memory, or 0 if another thread may have caused it."""
    process_seconds = after.process_seconds - before.process_seconds
    thread_seconds = after.thread_seconds - before.thread_seconds
    if thread_seconds < MIN_THREAD_CPU_SHARE * process_seconds:
        return 0
    return after.resident_bytes - before.resident_bytes
