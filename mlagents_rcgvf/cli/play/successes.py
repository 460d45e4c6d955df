"""Assigns a game's `/Success` statistics to the episodes that end in the same step."""

from collections.abc import Mapping, Sequence

from mlagents_envs.base_env import TerminalSteps

from mlagents_rcgvf.metrics.episodes import match_values
from mlagents_rcgvf.metrics.tags import SUCCESS_SUFFIX


def match_successes(
    stats: Mapping[str, Sequence[float]], behavior: str, terminals: TerminalSteps
) -> list[bool] | None:
    """Return a success flag for each row of `terminals`, or None if `stats` does not match them.

    `behavior`'s own statistic, BEHAVIOR/Success, takes precedence.
    """
    own_tag = behavior + SUCCESS_SUFFIX
    tags = [own_tag] if own_tag in stats else sorted(t for t in stats if t.endswith(SUCCESS_SUFFIX))
    for values in (stats[tag] for tag in tags):
        if (indices := match_values(len(values), terminals.group_id)) is not None:
            return [values[index] > 0 for index in indices]
    return None
