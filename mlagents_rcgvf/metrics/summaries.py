"""Converts a summary to scalars, with the same result during training and from an event file."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mlagents_rcgvf.metrics import tags

if TYPE_CHECKING:  # It imports torch.
    from mlagents.trainers.stats import StatsSummary

Scalars = Mapping[str, float]  # One summary, by tag.

MIN_EPISODES = 5  # In a fair sample.


class TrainerInfo(NamedTuple):
    """The settings that are needed to interpret a behavior's summaries."""

    trainer_type: str = ""
    extrinsic_strength: float = 0.0
    hyperparameter_names: frozenset[str] = frozenset()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "TrainerInfo":
        """`settings` is the result of `TrainerSettings.as_dict`."""
        strength = settings["reward_signals"].get("extrinsic", {}).get("strength", 0.0)
        return cls(settings["trainer_type"], strength, frozenset(settings["hyperparameters"]))


def convert_summary(
    values: Mapping[str, "StatsSummary"], behavior: str, trainer: TrainerInfo
) -> Scalars:
    """Return the normalized scalars of the `values` that a `StatsWriter` receives."""
    scalars: dict[str, float] = {}
    for tag, stats in values.items():
        scalars[tag] = float(stats.aggregated_value)
        scalars |= describe_histogram(tag, stats.num, min(stats.full_dist), max(stats.full_dist))
    return normalize_scalars(scalars, behavior, trainer)


def describe_histogram(tag: str, count: float, minimum: float, maximum: float) -> Scalars:
    return {
        tag + tags.COUNT_SUFFIX: count,
        tag + tags.MIN_SUFFIX: float(minimum),
        tag + tags.MAX_SUFFIX: float(maximum),
    }


def normalize_scalars(scalars: Scalars, behavior: str, trainer: TrainerInfo) -> Scalars:
    """Return `scalars` with group rewards included in `RETURN`, and with a `WIN_RATE` key."""
    result = dict(scalars)
    if tags.RETURN in scalars:
        result[tags.RETURN] = _compute_total_return(scalars, trainer)
    if (tag := tags.find_success_tag(scalars, behavior)) and 0 <= scalars[tag] <= 1:
        result[tags.WIN_RATE] = scalars[tag]
    return result


def get_count(scalars: Scalars, tag: str) -> float:
    """Return the number of values of `tag`, or MIN_EPISODES if it was not logged."""
    return scalars.get(tag + tags.COUNT_SUFFIX, MIN_EPISODES)


def _compute_total_return(scalars: Scalars, trainer: TrainerInfo) -> float:
    """Return the mean of individual plus group rewards. ML-Agents' `RETURN` omits the latter.

    `EXTRINSIC_RETURN` is that sum times the extrinsic strength, but only under ML-Agents' ppo and
    sac: poca adds the teammates' individual rewards, and other trainers may log it late.
    `GROUP_RETURN` omits the agents that terminate before their group does.
    """
    mean, trainer_type = scalars[tags.RETURN], trainer.trainer_type
    is_exact = trainer_type in ("ppo", "sac") or (trainer_type == "poca" and mean == 0)
    if is_exact and trainer.extrinsic_strength and tags.EXTRINSIC_RETURN in scalars:
        return scalars[tags.EXTRINSIC_RETURN] / trainer.extrinsic_strength
    if tags.GROUP_RETURN in scalars:
        share = get_count(scalars, tags.GROUP_RETURN) / get_count(scalars, tags.RETURN)
        return mean + scalars[tags.GROUP_RETURN] * share
    return mean
