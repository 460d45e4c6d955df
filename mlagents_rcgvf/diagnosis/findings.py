"""A finding, and the findings about a behavior's observations."""

from collections.abc import Sequence
from typing import NamedTuple

from mlagents_rcgvf.diagnosis.sensors import join_names

MIN_STEPS = 20_000  # No run is diagnosed on fewer.


class Finding(NamedTuple):
    kind: str
    problem: str
    advice: str

    def __str__(self) -> str:
        return f"{self.problem} {self.advice}"


class SuspectObservations(NamedTuple):
    """The names of sensors and of their values. The field names are keys in diagnosis.npz."""

    growing: Sequence[str] = ()
    falling: Sequence[str] = ()
    unchanged_sensors: Sequence[str] = ()
    unchanged_values: Sequence[str] = ()


def check_monotonic_values(suspects: SuspectObservations) -> list[Finding]:
    return [
        Finding(
            trend,
            f"An observation keeps {trend} and is never reset: {join_names(names)}. Indexes count "
            "from 0. With a value such as Time.time, no situation ever repeats, so the agent may "
            "not learn.",
            "Remove it from the observations, or reset it when an episode begins.",
        )
        for trend, names in (("growing", suspects.growing), ("falling", suspects.falling))
        if names
    ]


def check_constant_sensors(suspects: SuspectObservations) -> Finding | None:
    if not suspects.unchanged_sensors:
        return None
    return Finding(
        "unchanged sensor",
        "A sensor never changes, so it tells the agent nothing: "
        f"{join_names(suspects.unchanged_sensors)}.",
        "Check that a camera is rendered (--no-graphics turns that off), and that rays have the "
        "right tags, layers and length.",
    )


def check_constant_values(suspects: SuspectObservations) -> Finding | None:
    if not suspects.unchanged_values:
        return None
    return Finding(
        "unchanged value",
        f"An observation never changes: {join_names(suspects.unchanged_values)}. Indexes count "
        "from 0.",
        "If it marks progress, such as holding a key, no agent has got that far. Otherwise check "
        "that CollectObservations sets it.",
    )
