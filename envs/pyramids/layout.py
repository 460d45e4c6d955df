"""Where things stand in Pyramids. The measures are those of Unity's scene."""

from itertools import product

import numpy as np

from rcgvf_envs.arena.bodies import agent_at, box, join

BLOCK, WALL, GOAL, SWITCH_OFF, SWITCH_ON, STONE = TAGS = range(6)
ROOM_EDGE = 16.5  # The inner walls lie about this far from the centre, and make 3 x 3 rooms.
SPAWN_CENTRES = np.array(list(product((-30.0, 0.0, 30.0), repeat=2)))
SPAWN_SPREAD = 25 / 2.1
DECOYS = 6

# A pyramid's layers from the floor up: cube centres in x and z, and the bricks' shift in x.
LAYERS = (
    ((-1.34, -0.213, 1.087, 2.2), (-1.06, 0.101, 1.451, 2.62), 0.0),
    ((-0.82, 0.37, 1.67), (-0.473, 0.771, 2.121), 0.017),
    ((-0.27, 0.92), (0.131, 1.375), 0.127),
    ((0.34,), (0.8,), 0.18),
)


def _walls() -> np.ndarray:
    outer = [(50, 0, 1, 101), (-50, 0, 1, 101), (0.25, 49.6, 101, 1), (0.25, -50.1, 101, 1)]
    crosses = [
        (x, z, *size)
        for x in (16.54, -16.56)
        for z in (16.56, -16.56)
        for size in ((15.15, 1), (1, 15))
    ]
    far = 42.248
    along_x = [(far, 16.56), (far, -16.44), (-far, 16.44), (-far, -16.56)]
    along_z = [(16.44, far), (-16.56, far), (16.56, -far), (-16.44, -far)]
    inner = crosses + [(x, z, 14.5, 1) for x, z in along_x] + [(x, z, 1, 14.5) for x, z in along_z]
    return join(
        [
            box(WALL, (x, top / 2, z), (size_x, top, size_z))
            for walls, top in ((inner, 4.52), (outer, 5.0))
            for x, z, size_x, size_z in walls
        ]
    )


def _stone_layer(level: int) -> np.ndarray:
    """One layer of a decoy, as a single fixed block."""
    xs, zs, _ = LAYERS[level]
    centre = ((xs[0] + xs[-1]) / 2, level + 0.5, (zs[0] + zs[-1]) / 2)
    return box(STONE, centre, (xs[-1] - xs[0] + 1, 1, zs[-1] - zs[0] + 1))


def _brick_pyramid() -> np.ndarray:
    """Each layer's rim of loose cubes, then the gold brick. Absent until the switch is pressed."""
    cubes = [
        box(BLOCK, (x + shift, level + 0.5, z), (1, 1, 1), radius=0.55, mass=2)
        for level, (xs, zs, shift) in enumerate(LAYERS)
        for x, z in product(xs, zs)
        if x in (xs[0], xs[-1]) or z in (zs[0], zs[-1])
    ]
    bricks = join([*cubes, box(GOAL, (0.45, 5, 0.8), (2, 2, 2), radius=1.1, mass=2)])
    bricks["present"] = False
    return bricks


# A scene holds the decoys' layers from the top down, the walls, the switch and the bricks.
_STONES = join([_stone_layer(level) for level in (3, 2, 1, 0) for _ in range(DECOYS)])
_WALLS = _walls()
SCENE = join([_STONES, _WALLS, box(SWITCH_OFF, (0, 2, 0), (4, 4, 4), radius=2.3), _brick_pyramid()])
FIRST_SOLID = len(_STONES) - DECOYS  # From here up to the switch: all that blocks the way.
SWITCH = len(_STONES) + len(_WALLS)
FIRST_BRICK = SWITCH + 1
AGENT = agent_at(2.0)


def arrange(agent: np.ndarray, scene: np.ndarray, rng: np.random.Generator) -> None:
    """Give the agent (an array of one), the switch and each pyramid a room of its own."""
    spots = rng.permutation(SPAWN_CENTRES) + rng.uniform(-SPAWN_SPREAD, SPAWN_SPREAD, (9, 2))
    agent[:], scene[:] = AGENT, SCENE
    agent["yaw"] = rng.integers(360)
    for axis, spot in zip("xz", spots.T):
        agent[axis] = spot[0]
        scene[axis][SWITCH] = spot[1]
        scene[axis][FIRST_BRICK:] += spot[2]
        scene[axis][: len(_STONES)] += np.tile(spot[3:], len(LAYERS))
