"""The distance from each step of an episode to the nearest earlier step."""

import numba
import numpy as np

EPISODIC_MEMORY_SIZE = 2000  # The number of earlier steps that a step is compared with.


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def compute_nearest_distances(points: np.ndarray, start: int) -> np.ndarray:
    """d_t = min ‖points_t - points_k‖₂ over the last EPISODIC_MEMORY_SIZE k < t, for t >= start."""
    distances = np.empty(len(points) - start, np.float32)
    for t in range(start, len(points)):
        minimum = np.float32(np.inf)
        for k in range(max(t - EPISODIC_MEMORY_SIZE, 0), t):
            square = np.float32(0)
            for i in range(points.shape[1]):
                square += (points[t, i] - points[k, i]) ** 2
            minimum = min(minimum, square)
        distances[t - start] = np.sqrt(minimum)
    return distances
