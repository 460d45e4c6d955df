"""Attributes a game's own statistics to the actor's episodes or the explorer's."""

from collections import defaultdict
from collections.abc import Sequence

from mlagents_envs.side_channel.stats_side_channel import EnvironmentStats

from mlagents_rcgvf.metrics.episodes import match_values
from mlagents_rcgvf.metrics.tags import EXPLORER_PREFIX, SUCCESS_SUFFIX


def split_stats_by_role(
    stats: EnvironmentStats, group_ids: Sequence[int], is_explorer: Sequence[bool]
) -> EnvironmentStats:
    """`group_ids` and `is_explorer` describe the agents whose episodes ended in this step."""
    split: EnvironmentStats = defaultdict(list)
    for tag, values in stats.items():
        is_success = tag.endswith(SUCCESS_SUFFIX)
        if indices := match_values(len(values), group_ids):
            roles = dict(zip(indices, is_explorer))
        elif not is_success or all(is_explorer):
            roles = dict.fromkeys(range(len(values)), is_success)
        else:  # Counting it for either role could misstate the actor's win rate.
            continue
        explorer_tag = EXPLORER_PREFIX + tag.rpartition("/")[2]
        for index, value in enumerate(values):
            split[explorer_tag if roles[index] else tag].append(value)
    return split
