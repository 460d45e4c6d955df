"""Where things stand in Hallway. The measures on the floor are those of Unity's scene."""

import numpy as np

from rcgvf_envs.arena.bodies import agent_at, box, join

O_GOAL, X_GOAL, O_CUE, X_CUE, WALL = TAGS = range(5)
HEIGHT = 2.0  # Of walls and boards. The rays are level, so any height above the agent will do.

# A scene holds the goals (two pads and the boards behind them), then the cue and the walls.
SCENE = join(
    [
        *[box(O_GOAL, (x, 0.025, 22.29), (4, 0.05, 4)) for x in (-7, 7)],
        *[box(O_GOAL, (x, HEIGHT / 2, 24.79), (4.08, HEIGHT, 1.14)) for x in (-7, 7)],
        box(O_CUE, (0, HEIGHT / 2, 0), (4, HEIGHT, 1)),
        *[box(WALL, (x, HEIGHT / 2, 0), (0.5, HEIGHT, 50)) for x in (-9.75, 9.75)],
        *[box(WALL, (0, HEIGHT / 2, z), (20, HEIGHT, 0.5)) for z in (-25, 25)],
    ]
)
CUE = 4
AGENT = agent_at(1.0)


def arrange(agent: np.ndarray, scene: np.ndarray, rng: np.random.Generator) -> None:
    """Place the agent (an array of one) and the cue, and draw the cue's and the goals' symbols."""
    agent[:], scene[:] = AGENT, SCENE
    agent["x"], agent["z"] = rng.uniform(-3, 3), rng.uniform(-20, -10)
    agent["yaw"] = rng.uniform(0, 360)
    scene["x"][CUE], scene["z"][CUE] = rng.uniform(-3, 3), rng.uniform(-5, 5)
    scene["tag"][CUE] = O_CUE if rng.random() < 0.5 else X_CUE
    west, east = (O_GOAL, X_GOAL) if rng.random() < 0.5 else (X_GOAL, O_GOAL)
    scene["tag"][:CUE] = west, east, west, east
