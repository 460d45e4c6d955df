"""Unity's RayPerceptionSensor: spheres swept from the agent's centre against boxes."""

import math

import numpy as np
from numba import njit

from rcgvf_envs.arena.bodies import Body

# A unit direction in the agent's frame, the sweep's length and the sphere's radius.
RAY = np.dtype([(name, np.float64) for name in ("right", "up", "ahead", "length", "radius")])
TOUCH = 1e-6  # A gap this small is a contact.


def fan(per_side: int, widest: float, reach: float, rise: float = 0.0) -> np.ndarray:
    """One sensor's rays in Unity's order: ahead, then right and left by turns, out to `widest`.

    Each ends `reach` away and `rise` higher. Unity scales the sphere with the ray's true length.
    """
    length = math.hypot(reach, rise)
    turns = [0, *(side * n for n in range(1, per_side + 1) for side in (1, -1))]
    angles = np.radians(turns) * widest / per_side
    rays = np.zeros(len(angles), RAY)
    rays["right"], rays["ahead"] = np.sin(angles) * reach / length, np.cos(angles) * reach / length
    rays["up"], rays["length"], rays["radius"] = rise / length, length, 0.5 * length / reach
    return rays


@njit(cache=True)
def perceive(agents: np.ndarray, scenes: np.ndarray, sensors: np.ndarray, out: np.ndarray) -> None:
    """Fill the zeros of `out` [sensor, agent, ray, tags + 2] from `sensors` [sensor, ray].

    A ray gives the one-hot tag that it hit, 1 for a miss, and the fraction of its length covered.
    No ray may point behind the agent.
    """
    nearby = np.empty(scenes.shape[1], np.int64)
    reach = margin = 0.0
    for ray in sensors.flat:
        reach, margin = max(reach, ray.length + ray.radius), max(margin, ray.radius)
    for i in range(len(agents)):
        agent, scene = agents[i], scenes[i]
        sin, cos = math.sin(math.radians(agent.yaw)), math.cos(math.radians(agent.yaw))
        count = 0
        for b in range(len(scene)):
            nearby[count] = b
            count += _in_front(agent, scene[b], sin, cos, reach, margin)
        for s in range(sensors.shape[0]):
            for r in range(sensors.shape[1]):
                ray = sensors[s, r]
                dx, dz = ray.ahead * sin + ray.right * cos, ray.ahead * cos - ray.right * sin
                nearest, flag = ray.length, -2
                for n in range(count):
                    box = scene[nearby[n]]
                    if _astride(agent, box, dx, dz, ray.radius):
                        distance = sweep(agent, box, dx, ray.up, dz, ray.radius, nearest)
                        if distance < nearest:
                            nearest, flag = distance, box.tag
                out[s, i, r, flag] = 1
                out[s, i, r, -1] = nearest / ray.length


@njit(cache=True)
def sweep(
    start: Body, box: Body, dx: float, dy: float, dz: float, radius: float, limit: float
) -> float:
    """How far a sphere goes along a unit direction before it meets the box, at most `limit`.

    The gap to a box is convex along a line, so Newton's method reaches the first contact without
    overshooting. As in Unity, a box that the sphere overlaps at its start is not seen.
    """
    t = 0.0
    while t < limit:
        x = _outside(start.x + t * dx - box.x, box.half_x)
        y = _outside(start.y + t * dy - box.y, box.half_y)
        z = _outside(start.z + t * dz - box.z, box.half_z)
        distance = math.sqrt(x * x + y * y + z * z)
        gap, approach = distance - radius, -(x * dx + y * dy + z * dz)
        if approach <= 0 or gap < -TOUCH:
            break
        if gap < TOUCH:
            return t
        t += gap * distance / approach
    return limit


@njit(cache=True)
def _outside(offset: float, half: float) -> float:
    return offset - min(max(offset, -half), half)


@njit(cache=True)
def _in_front(agent: Body, box: Body, sin: float, cos: float, reach: float, margin: float) -> bool:
    """Whether the box is within `reach`, and some of it is less than `margin` behind the agent."""
    x, z = box.x - agent.x, box.z - agent.z
    front = x * sin + z * cos + box.half_x * abs(sin) + box.half_z * abs(cos)
    within = _outside(x, box.half_x) ** 2 + _outside(z, box.half_z) ** 2 <= reach**2
    return box.present & within & (front >= -margin)


@njit(cache=True)
def _astride(agent: Body, box: Body, dx: float, dz: float, radius: float) -> bool:
    """Whether, seen from above, the ray's line may pass within `radius` of the box."""
    aside = abs((box.x - agent.x) * dz - (box.z - agent.z) * dx)
    return aside <= box.half_x * abs(dz) + box.half_z * abs(dx) + radius
