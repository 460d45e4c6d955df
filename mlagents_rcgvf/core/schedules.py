"""Schedules over training steps."""


def compute_linear_decay(step: int, duration: int) -> float:
    """Return a factor that falls from 1 to 0 over `duration` steps, or 1 if `duration` is 0."""
    return max(1 - step / duration, 0) if duration else 1.0
