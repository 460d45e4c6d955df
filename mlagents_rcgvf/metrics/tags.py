"""The TensorBoard tags that the plugin reads."""

from collections.abc import Collection

RETURN = "Environment/Cumulative Reward"
GROUP_RETURN = "Environment/Group Cumulative Reward"
EXTRINSIC_RETURN = "Policy/Extrinsic Reward"
EPISODE_LENGTH = "Environment/Episode Length"
ENTROPY = "Policy/Entropy"
ELO = "Self-play/ELO"
LESSON_PREFIX = "Environment/Lesson Number/"

EXPLORER_PREFIX = "Explorer/"
EXPLORER_RETURN = "Explorer/Cumulative Reward"
EXPLORER_EPISODE_LENGTH = "Explorer/Episode Length"
EXPLORER_SUCCESS = "Explorer/Success"
EXPLORER_STEP_SHARE = "Explorer/Step Share"  # Of the steps since the previous summary.

SUCCESS_SUFFIX = "/Success"
# `normalize_scalars` copies the game's success statistic to this key. No event file has it.
WIN_RATE = "Win Rate"

# A histogram adds these keys to its tag: its number of values, its minimum and its maximum.
COUNT_SUFFIX, MIN_SUFFIX, MAX_SUFFIX = "_hist", "_min", "_max"


def find_success_tag(tags: Collection[str], behavior: str) -> str | None:
    """Return BEHAVIOR/Success if `tags` has it, or else the game's first success statistic.

    ML-Agents logs each statistic of a game under all of its behaviors.
    """
    if (own_tag := behavior + SUCCESS_SUFFIX) in tags:
        return own_tag
    candidates = (tag for tag in tags if tag.endswith(SUCCESS_SUFFIX) and tag != EXPLORER_SUCCESS)
    return min(candidates, default=None)
