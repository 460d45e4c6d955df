"""Reward schemes that are common in games."""

from typing import NamedTuple


class RewardScheme(NamedTuple):
    success: float = 1.0  # On success.
    step: float = 0.0  # On every step.
    exit: float = 0.0  # On reaching an exit. If 0, exit tiles become floor.
    coin: float = 0.0  # Per collected coin. If 0, coin tiles become floor.
    hazard: float = 0.0  # On contact with a hazard.
    progress: float = 0.0  # Per tile of decrease in the remaining distance.
    terminates_on_timeout: bool = False  # If False, the step limit truncates the episode.


SCHEMES = {
    "sparse": RewardScheme(),
    "large": RewardScheme(success=100, step=-0.1),
    "tiny": RewardScheme(success=0.01),
    "penalty": RewardScheme(success=0, step=-0.01),
    "exit": RewardScheme(exit=0.1),
    "hazards": RewardScheme(hazard=-1),
    "survival": RewardScheme(step=0.001, terminates_on_timeout=True),
    "dense": RewardScheme(step=-0.001, progress=0.03),
    "collectables": RewardScheme(coin=0.1),
}
