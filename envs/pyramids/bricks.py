"""How the brick pyramid comes down. Bricks slide and fall, and never rotate."""

import math

import numpy as np
from numba import njit

from rcgvf_envs.arena.bodies import Body
from rcgvf_envs.arena.motion import (
    GRAVITY,
    TICK,
    brake,
    collide,
    footprints_overlap,
    keep_out,
    move,
    touching,
)

FRICTION = 0.9
OVERHANG = 0.1  # How far past its support a brick's centre may lie before it slides off.
TIPPING = 0.5 * GRAVITY  # The sideways acceleration that stands in for toppling.
AT_REST = 1e-4  # A brick that goes less far than this in a tick has stopped.


@njit(cache=True)
def tumble(bricks: np.ndarray, agent: Body, switch: Body, solids: np.ndarray) -> None:
    """One tick of the bricks, pushed by the agent and by each other."""
    disturbed = False
    for brick in bricks:
        disturbed |= brick.moving or touching(agent, brick)
    if not disturbed:
        return
    for brick in bricks:
        _slide(brick, bricks)
    for brick in bricks:
        if touching(agent, brick):
            collide(agent, brick)
    for i in range(len(bricks)):
        if bricks[i].moving:
            for j in range(len(bricks)):
                if i != j and touching(bricks[i], bricks[j]):
                    collide(bricks[i], bricks[j])
    for brick in bricks:
        if brick.moving:
            if touching(switch, brick):
                collide(switch, brick)
            keep_out(brick, solids)
            travel = abs(brick.x - brick.last_x) + abs(brick.z - brick.last_z)
            brick.moving = travel > AT_REST or brick.vy != 0


@njit(cache=True)
def _slide(brick: Body, bricks: np.ndarray) -> None:
    """Fall if nothing is underneath, tip over the edge of what is, or else rub against it."""
    bottom = brick.y - brick.half_y
    ground, past_x, past_z = _support(brick, bricks) if bottom > 0 else (0.0, 0.0, 0.0)
    past = math.sqrt(past_x**2 + past_z**2)
    if bottom > ground + 1e-6:
        brick.vy -= GRAVITY * TICK
    elif max(abs(past_x), abs(past_z)) > OVERHANG:
        brick.vx += TIPPING * TICK * past_x / past
        brick.vz += TIPPING * TICK * past_z / past
    else:
        brake(brick, FRICTION * GRAVITY * TICK)
    brick.moving |= brick.vx != 0 or brick.vy != 0 or brick.vz != 0
    move(brick, ground)


@njit(cache=True)
def _support(brick: Body, bricks: np.ndarray) -> tuple[float, float, float]:
    """The height of the highest bricks below, and how far (x, z) the centre lies outside them."""
    ground = 0.0
    west = east = brick.x
    south = north = brick.z
    for other in bricks:
        top = other.y + other.half_y
        if top > brick.y - brick.half_y + 1e-6 or not footprints_overlap(brick, other):
            continue
        if top > ground + 1e-6:
            ground, west, east, south, north = top, np.inf, -np.inf, np.inf, -np.inf
        if top > ground - 1e-6:
            west, east = min(west, other.x - other.half_x), max(east, other.x + other.half_x)
            south, north = min(south, other.z - other.half_z), max(north, other.z + other.half_z)
    past_x = brick.x - min(max(brick.x, west), east)
    past_z = brick.z - min(max(brick.z, south), north)
    return ground, past_x, past_z
