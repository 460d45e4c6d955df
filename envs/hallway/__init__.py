"""`builtin:hallway`: a planar stand-in for Unity's Hallway scene, which needs memory."""

from collections.abc import Sequence

from rcgvf_envs.arguments import parse_arguments
from rcgvf_envs.hallway.env import Hallway


def make(num_agents: int, seed: int, args: Sequence[str]) -> Hallway:
    parse_arguments(args, allowed=())
    return Hallway(num_agents, seed)
