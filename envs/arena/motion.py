"""How bodies move and collide in one tick. They slide in the plane and carry a height."""

import math

import numpy as np
from numba import njit

from rcgvf_envs.arena.bodies import Body

TICK = 0.02
GRAVITY = 9.81
NOTHING, FORWARD, BACK, RIGHT, LEFT = ACTIONS = range(5)
DAMPING = 0.96  # What Unity's drag of 2 leaves of the agent's velocity after a tick.
FLOOR_FRICTION = 1.2  # Fitted to Unity's recordings.
WALL_FRICTION = 0.6


@njit(cache=True)
def drive(agent: Body, action: int, turn: float, push: float, gravity: float) -> None:
    """Turn by `turn` degrees or gain `push` m/s, lose speed to drag and the floor, and move."""
    agent.yaw = (agent.yaw + turn * ((action == RIGHT) - (action == LEFT))) % 360
    sin, cos = heading(agent)
    gain = push * ((action == FORWARD) - (action == BACK))
    agent.vx = (agent.vx + gain * sin) * DAMPING
    agent.vz = (agent.vz + gain * cos) * DAMPING
    agent.vy = (agent.vy - gravity * TICK) * DAMPING
    if agent.y <= agent.half_y:
        brake(agent, FLOOR_FRICTION * gravity * TICK * DAMPING)
    move(agent, 0.0)
    agent.half_x = agent.half_z = agent.half_y * (abs(sin) + abs(cos))  # Bounds the turned cube.


@njit(cache=True)
def heading(agent: Body) -> tuple[float, float]:
    """The unit vector (x, z) that the agent faces."""
    yaw = math.radians(agent.yaw)
    return math.sin(yaw), math.cos(yaw)


@njit(cache=True)
def brake(body: Body, loss: float) -> None:
    """Cut the horizontal speed by `loss`, not below zero."""
    speed = math.sqrt(body.vx**2 + body.vz**2)
    kept = 1 - loss / speed if speed > loss else 0.0
    body.vx *= kept
    body.vz *= kept


@njit(cache=True)
def move(body: Body, ground: float) -> None:
    """Follow the velocity for a tick, landing on whatever lies at height `ground`."""
    body.last_x, body.last_z = body.x, body.z
    body.x += body.vx * TICK
    body.y += body.vy * TICK
    body.z += body.vz * TICK
    if body.y <= ground + body.half_y:
        body.y, body.vy = ground + body.half_y, 0.0


@njit(cache=True)
def footprints_overlap(a: Body, b: Body) -> bool:
    return abs(a.x - b.x) < a.half_x + b.half_x and abs(a.z - b.z) < a.half_z + b.half_z


@njit(cache=True)
def keep_out(body: Body, solids: np.ndarray) -> None:
    """Push the body out of fixed boxes, to the side that it came from, so it never tunnels."""
    for solid in solids:
        if not footprints_overlap(body, solid):
            continue
        reach_x, reach_z = body.half_x + solid.half_x, body.half_z + solid.half_z
        from_x, from_z = body.last_x - solid.x, body.last_z - solid.z
        if abs(from_x) - reach_x > abs(from_z) - reach_z:
            body.x = solid.x + math.copysign(reach_x, from_x)
            if body.vx * from_x < 0:
                impact, body.vx = abs(body.vx), 0.0
                brake(body, WALL_FRICTION * impact)
        else:
            body.z = solid.z + math.copysign(reach_z, from_z)
            if body.vz * from_z < 0:
                impact, body.vz = abs(body.vz), 0.0
                brake(body, WALL_FRICTION * impact)


@njit(cache=True)
def touching(a: Body, b: Body) -> bool:
    """Whether two bodies overlap as upright cylinders. One that rests on the other does not."""
    return (
        abs(a.y - b.y) < a.half_y + b.half_y - 1e-6
        and (a.x - b.x) ** 2 + (a.z - b.z) ** 2 < (a.radius + b.radius) ** 2
    )


@njit(cache=True)
def collide(a: Body, b: Body) -> None:
    """Part two touching bodies as discs without friction or bounce. Momentum is kept."""
    dx, dz = b.x - a.x, b.z - a.z
    distance = math.sqrt(dx**2 + dz**2)
    nx, nz = (dx / distance, dz / distance) if distance > 0 else (1.0, 0.0)
    depth = a.radius + b.radius - distance
    closing = max(0.0, (a.vx - b.vx) * nx + (a.vz - b.vz) * nz)
    share = b.inverse_mass / (a.inverse_mass + b.inverse_mass)
    _shove(a, (share - 1) * nx, (share - 1) * nz, depth, closing)
    _shove(b, share * nx, share * nz, depth, closing)


@njit(cache=True)
def _shove(body: Body, along_x: float, along_z: float, distance: float, speed: float) -> None:
    body.x += along_x * distance
    body.z += along_z * distance
    body.vx += along_x * speed
    body.vz += along_z * speed
    body.moving = True
