"""Converts a signal's checkpoint from each released format to the current one."""

from typing import Any

from mlagents_envs.logging_util import get_logger

logger = get_logger(__name__)

# Format 1 also had visit counts and a win rate, and scaled the inputs and the bonus differently.
KEPT_FROM_FORMAT_1 = ("features.", "predictor.", "steps", "updates")
# Format 2 stored the reward scale in each signal. It now belongs to the trainer's `RewardMixer`.
REWARD_SCALE_PREFIX = "rewards."


def migrate_networks(
    name: str, version: int, saved: dict[str, Any], initial: dict[str, Any]
) -> dict[str, Any]:
    """Return the networks' state in the current format, with `initial` for what `saved` lacks."""
    if version > 1:
        return {k: v for k, v in saved.items() if not k.startswith(REWARD_SCALE_PREFIX)}

    def is_kept(key: str) -> bool:  # The old input scale is used until the first update.
        is_scale = key.startswith("inputs.") and key.endswith((".shift", ".factor"))
        return is_scale or key.startswith(KEPT_FROM_FORMAT_1)

    logger.warning(
        f"{name}: the checkpoint has format 1. Its predictor is kept. Its visit counts and scaling "
        "no longer exist in that form, so those parts start again."
    )
    return {k: v for k, v in initial.items() if not is_kept(k)} | {
        k: v for k, v in saved.items() if is_kept(k)
    }


def extract_reward_scale(checkpoint: dict[str, Any]) -> dict[str, Any] | None:
    """Return the state of a `RewardScale`, if `checkpoint` has a signal of format 2."""
    signals = [
        x for x in checkpoint.values() if isinstance(x, dict) and x.get("format_version") == 2
    ]
    if not signals:
        return None

    def get_value(key: str) -> Any:
        return signals[0]["networks"][REWARD_SCALE_PREFIX + key]

    def get_range(name: str, column: int = 0) -> list[float]:
        ends = ("low", "high") if get_value(f"{name}.count") else ()
        return [float(get_value(f"{name}.{end}")[column]) for end in ends]

    ranges = {
        "step_rewards": get_range("steps"),
        "running_sums": get_range("recent"),
        "returns": get_range("returns"),
        "discounted_returns": get_range("returns", 1),
        "episode_count": int(get_value("returns.count")),
    }
    return {"ranges": ranges, "recent": {}, "recurrence": {}}
