"""The one record that describes the agent and every box round it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

BODY = np.dtype(
    [
        *[(name, np.float64) for name in ("x", "y", "z", "half_x", "half_y", "half_z")],
        *[(name, np.float64) for name in ("vx", "vy", "vz", "yaw")],
        *[(name, np.float64) for name in ("last_x", "last_z")],  # Before the current tick.
        ("radius", np.float64),  # Of the disc that stands in for it when loose bodies collide.
        ("inverse_mass", np.float64),  # Zero for a body that nothing can move.
        ("tag", np.int32),  # Its place in the ray sensors' list of tags.
        ("present", np.bool_),
        ("moving", np.bool_),
    ],
    align=True,
)
Body = Any  # One BODY record. Compiled code reads its fields as attributes.


def box(
    tag: int,
    centre: Sequence[float],
    size: Sequence[float],
    radius: float = 0.0,
    mass: float = np.inf,
) -> np.ndarray:
    """An axis-aligned box at rest, as an array of one body. `centre` and `size` are (x, y, z)."""
    body = np.zeros(1, BODY)
    for axis, middle, length in zip("xyz", centre, size):
        body[axis], body[f"half_{axis}"] = middle, length / 2
    body["tag"], body["radius"], body["inverse_mass"], body["present"] = tag, radius, 1 / mass, True
    return body


def join(bodies: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of bodies end to end. Left to itself, numpy would drop the records' alignment."""
    return np.concatenate(bodies, dtype=BODY)


def agent_at(height: float) -> np.ndarray:
    """Unity's agent, a unit cube of mass 25, with its centre at `height` above the origin."""
    return box(-1, (0, height, 0), (1, 1, 1), radius=0.56, mass=25)
