"""Findings about exploration, and advice in terms of the hyperparameters of the run's trainer."""

import numpy as np

from mlagents_rcgvf.diagnosis.findings import Finding
from mlagents_rcgvf.diagnosis.history import TrainingHistory

MAX_STALLED_GROWTH = 1.05  # Of coverage, over the second half of the steps.
COLLAPSED_ENTROPY_SHARE = 0.15  # Of the maximum entropy, or of ln 2 if that is greater.
ENTROPY_COEFFICIENTS = ("beta", "init_entcoef")

EXPLORER_ADVICE = (
    "Use trainer_type: replay_ac, in which an explorer keeps searching whatever the rewards are."
)
LESSON_ADVICE = "start with a lesson in which the goal is nearer."


def check_entropy_collapse(history: TrainingHistory) -> Finding | None:
    entropy = history.entropy
    if not entropy or history.has_explorer:  # An explorer does not depend on the actor's entropy.
        return None
    if entropy.current > COLLAPSED_ENTROPY_SHARE * max(entropy.values.max(), np.log(2)):
        return None
    names = [name for name in ENTROPY_COEFFICIENTS if name in history.trainer.hyperparameter_names]
    options = [*(f"three times the {name}" for name in names), "half the learning_rate"]
    return Finding(
        "entropy collapsed",
        "The agent has stopped trying other actions before it has learned the game: its entropy "
        f"has collapsed from {entropy.values.max():.2g} to {entropy.current:.2g}.",
        f"Start a new run with {', or with '.join(options)}.",
    )


def check_coverage_stall(history: TrainingHistory) -> Finding | None:
    if not history.coverage:
        return None
    count = history.coverage.values[-1]
    stall_step = history.coverage.find_first_step(count / MAX_STALLED_GROWTH)
    if history.end_step - stall_step < history.step_count / 2:
        return None
    change = (
        "a higher explorer_share" if history.has_explorer else "three times the signal's strength"
    )
    return Finding(
        "coverage stalled",
        f"Exploration has stalled: coverage has stayed near {count:,.0f} situations since step "
        f"{stall_step:,}, so more steps alone are unlikely to help.",
        "Look at the map in TensorBoard to see where agents stop. Check that they can get further "
        f"within Max Step, and that progress such as a key is observed. Then try {change}.",
    )


def suggest_exploration(history: TrainingHistory, is_local_optimum: bool = False) -> str:
    """In a local optimum, the game's own rewards keep a policy from exploring."""
    if is_local_optimum and not history.has_explorer:
        return f"{EXPLORER_ADVICE} Otherwise {LESSON_ADVICE}"
    if not history.coverage:
        return "Add rc_gvf under reward_signals, which rewards the agent for exploring."
    if not check_coverage_stall(history):
        return "Coverage is still growing, so it may be enough to train for longer."
    if history.has_explorer:
        return f"Raise explorer_share, or {LESSON_ADVICE}"
    return f"{EXPLORER_ADVICE} Otherwise {LESSON_ADVICE}"


def suggest_faster_learning(history: TrainingHistory) -> str:
    """For a run in which the reward is found, but the policy does not improve."""
    if "replay_ratio" in history.trainer.hyperparameter_names:
        return "Double replay_ratio, or lower explorer_share so that the actor gets more episodes."
    return "Use trainer_type: replay_ac, which keeps every win and learns from it many times."
