"""The charts of a report, and their descriptions."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from mlagents_rcgvf.metrics.tags import RETURN, WIN_RATE


class Chart(NamedTuple):
    name: str  # Of its file.
    tag: str
    title: str
    description: str
    axis: str = "steps"


# In the order of the page. Each tag is a pattern, whose group fills in the name and the title.
SIGNAL_CHARTS = (
    Chart(
        "{} coverage",
        "(RC-.+)/Coverage",
        "{} coverage",
        "How many distinct situations a run has met. It levels off when exploration does.",
    ),
    Chart(
        "{} bonus paid",
        "(RC-.+)/Bonus Paid",
        "{} bonus paid per step",
        "The size of a step's bonus, in the unit of the game's own rewards.",
    ),
    Chart(
        "{} bonus share",
        "(RC-.+)/Bonus Share",
        "{} share of all reward",
        "At 1, only the bonus guides the agent. At 0, only the game's rewards do.",
    ),
    Chart(
        "{} bonus",
        "(RC-.+)/Bonus Raw",
        "{} raw bonus per step",
        "The bonus before any scaling. It rises when the agent gets somewhere new.",
    ),
    Chart(
        "{} reward",
        "Policy/(?!Extrinsic )(.+) Reward",
        "{} reward per episode",
        "The sum of this signal's rewards over an episode.",
    ),
)


def select_charts(tags: Collection[str]) -> Iterator[Chart]:
    if WIN_RATE in tags:
        description = "The share of episodes that the game reported as won."
        yield Chart("win rate by steps", WIN_RATE, "Win rate by steps", description)
    if RETURN in tags:
        for axis in ("steps", "minutes"):
            description = "The game's own rewards in an episode."
            yield Chart(f"return by {axis}", RETURN, f"Mean return by {axis}", description, axis)
    for name, pattern, title, description, _ in SIGNAL_CHARTS:
        for match in filter(None, (re.fullmatch(pattern, tag) for tag in sorted(tags))):
            yield Chart(name.format(match[1]), match[0], title.format(match[1]), description)
