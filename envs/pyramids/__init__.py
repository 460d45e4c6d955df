"""`builtin:pyramids`: a planar stand-in for Unity's Pyramids scene."""

from collections.abc import Sequence

from rcgvf_envs.arguments import parse_arguments
from rcgvf_envs.pyramids.env import Pyramids


def make(num_agents: int, seed: int, args: Sequence[str]) -> Pyramids:
    parse_arguments(args, allowed=())
    return Pyramids(num_agents, seed)
