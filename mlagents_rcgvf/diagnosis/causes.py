"""The reasons why a run does not solve its game. Each check reads a `TrainingHistory`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlagents_rcgvf.diagnosis.exploration import suggest_exploration, suggest_faster_learning
from mlagents_rcgvf.diagnosis.findings import Finding
from mlagents_rcgvf.diagnosis.history import TrainingHistory
from mlagents_rcgvf.diagnosis.series import RECENT_COUNT

RETURN_TOLERANCE = 1e-3  # Relative.
SMALL_SHARE = 0.25  # Of the return range, of the maximum episode length, of coverage, of episodes.
SHORTENED_SHARE = 0.75  # Of the maximum episode length.
EARLY_END_SHARE = 0.9  # A mean length below this share of the maximum has early terminations.
MAX_TRIVIAL_LENGTH = 10
TERMINAL_PENALTY_RATIO = 1.5  # Of a return to its step penalties, above which the ending had one.
MIN_LOSS_NOISE_RATIO = 4

CHECK_GOAL_ADVICE = "Play the game yourself, to check that the goal can be reached within Max Step."


def check_no_episodes(history: TrainingHistory) -> Finding | None:
    if history.max_returns:
        return None
    return Finding(
        "no episodes",
        f"No episode has ended in {history.step_count:,} steps, so no reward shows in the charts.",
        "All agents share those steps, so with many agents, train for longer. Otherwise set "
        "Max Step on the Agent, or call EndEpisode.",
    )


def check_no_wins(history: TrainingHistory) -> Finding | None:
    if history.summary_win_rates.values.any():
        return None
    problem = f"No episode has won in {history.step_count:,} steps."
    if history.explorer_win_rates.values.any():
        problem = "The explorer has won, but the exported actor never has."
        return Finding("no wins", problem, suggest_faster_learning(history))
    has_small_rewards = has_return_improved(history) and history.max_returns.current > 0
    if has_small_rewards:
        problem += (
            f" The agent settles for smaller rewards, and earns {history.returns.current:.3g}."
        )
    if check_penalty_avoidance(history) or check_deliberate_endings(history):
        return Finding("no wins", problem, CHECK_GOAL_ADVICE)  # The next finding has the remedy.
    advice = suggest_exploration(history, is_local_optimum=has_small_rewards)
    return Finding("no wins", problem, f"{CHECK_GOAL_ADVICE} {advice}")


def check_low_win_rate(history: TrainingHistory) -> Finding:
    win_rate = (history.win_rates or history.summary_win_rates).current
    if win_rate < SMALL_SHARE:
        return Finding(
            "seldom wins",
            f"The agent wins too seldom to learn from it: the win rate stays near {win_rate:.0%}.",
            suggest_faster_learning(history),
        )
    return Finding(
        "plateau",
        f"The win rate has levelled off near {win_rate:.0%}.",
        "If the game allows more, check that the agent observes what it needs in the episodes "
        "that it loses. Then try half the learning_rate, or more hidden_units.",
    )


def check_penalty_avoidance(history: TrainingHistory) -> Finding | None:
    """A penalty ends episodes early, and the agent now mostly waits for the time limit."""
    lengths = history.summary_lengths.values
    if not (history.returns and history.lengths) or _has_equal_returns(history):
        return None
    min_return = history.min_returns.values.min()
    if (
        _has_found_reward(history)
        or lengths.min() > EARLY_END_SHARE * lengths.max()
        or _is_shortened(history, SHORTENED_SHARE)
        or history.returns.current < min_return + history.return_range / 2
    ):
        return None
    advice = suggest_exploration(history, is_local_optimum=True)
    if not history.reports_wins:
        advice += " If survival is the whole goal, nothing is wrong."
    return Finding(
        "avoids penalty",
        f"The agent avoids the penalty and does not try for the goal: episodes last "
        f"{history.lengths.current:.0f} steps, the worst earned {min_return:.3g}, and none has "
        f"earned more than {history.max_returns.values.max():.3g}.",
        advice,
    )


def check_no_reward(history: TrainingHistory) -> Finding | None:
    max_returns, lengths = history.max_returns.values, history.lengths
    if _is_shortened(history, SHORTENED_SHARE):  # The agent has learned to finish sooner.
        return None
    is_fixed_length = bool(lengths) and not np.ptp(lengths.values)
    if _has_equal_returns(history):
        # A solved game has equal returns too, but not at a fixed length from its first step.
        if max_returns.max() > 0 and (history.start_step or not is_fixed_length):
            return None
        evidence = f"every episode has earned the same, {max_returns[0]:.3g}"
    elif _has_found_reward(history) or (is_fixed_length and max_returns.max() == 0):
        return None  # In the second case, the game may only have penalties to avoid.
    else:
        evidence = f"no episode has earned more than {max_returns.max():.3g}, as the first ones did"
    return Finding(
        "no reward",
        f"No reward has been found: in {history.step_count:,} steps, {evidence}.",
        "Play the game yourself, to check that the goal gives a reward and can be reached within "
        f"Max Step. {suggest_exploration(history)}",
    )


def check_rare_reward(history: TrainingHistory) -> Finding | None:
    returns = history.returns
    if not returns or _is_shortened(history, SHORTENED_SHARE) or _has_equal_returns(history):
        return None
    max_return, min_return = history.max_returns.values.max(), history.min_returns.values.min()
    # The return of an episode without a reward. Avoiding penalties is not winning.
    baseline = max(min_return, 0) if max_return > 0 else min_return
    midpoint_return = returns.interpolate(history.end_step - history.step_count // 2)
    gain = returns.current - min(midpoint_return, max(returns.values[0], baseline))
    if (
        returns.current - baseline >= SMALL_SHARE * (max_return - baseline)
        or gain >= SMALL_SHARE**2 * history.return_range
    ):
        return None
    return Finding(
        "rare reward",
        f"The best reward is found too seldom to be learned: one episode earned {max_return:.3g}, "
        f"but the mean stays near {returns.current:.3g}.",
        suggest_faster_learning(history),
    )


def check_deliberate_endings(history: TrainingHistory) -> Finding | None:
    if not _is_shortened(history, SMALL_SHARE):
        return None
    steps, lengths = history.lengths
    max_length, length = lengths.max(), history.lengths.current
    mean_return = history.returns.current
    problem = (
        f"Agents seem to end their episodes on purpose: these have shrunk from {max_length:.0f} "
        f"steps to {length:.0f}, and earn {mean_return:.3g}."
    )
    step_reward = min(history.returns.interpolate(steps[lengths.argmax()]) / max_length, 0)
    if mean_return <= TERMINAL_PENALTY_RATIO * step_reward * length:
        return Finding(
            "ending on purpose",
            problem,
            "Make losing cost more than all the step penalties of a full episode, or remove the "
            "step penalty.",
        )
    if mean_return <= 0:  # The game has only a step penalty, so its goal is to finish soon.
        return None
    max_returns = history.max_returns.values
    if max_returns[-RECENT_COUNT:].max() < SMALL_SHARE * max_returns.max():
        problem += f" An earlier episode earned {max_returns.max():.3g}."
    elif history.returns.values[0] >= SMALL_SHARE * mean_return and _stays_near_start(history):
        problem += " Untrained agents found that reward too, and they no longer go anywhere else."
    else:
        return None
    return Finding(
        "ending on purpose",
        problem,
        "If the game has a larger reward, do not end the episode at this one, or leave it out of "
        "the first lessons.",
    )


def check_regression(history: TrainingHistory) -> Finding | None:
    series = history.win_rates if history.reports_wins else history.returns
    steps, values = series
    if len(values) < 2 * RECENT_COUNT:
        return None
    sustained = sliding_window_view(values, RECENT_COUNT).min(1)
    peak_index = int(sustained.argmax())
    peak = sustained[peak_index]
    gain, loss = peak - values[: peak_index + 1].min(), peak - values[-RECENT_COUNT:].max()
    noise = np.median(np.abs(np.diff(values)))  # About one standard deviation.
    name, spec, value_range = (
        ("win rate", ".0%", 1.0)
        if history.reports_wins
        else ("mean reward", ".3g", history.return_range)
    )
    min_change = max(MIN_LOSS_NOISE_RATIO * noise, SMALL_SHARE * value_range)
    if min(gain, loss) <= min_change or loss < gain / 2:
        return None
    return Finding(
        "lost skill",
        f"A skill was learned and lost: the {name} was {peak:{spec}} near step "
        f"{steps[peak_index + 1]:,}, and is now {series.current:{spec}}.",
        "Use the -best.onnx model if the run has one, or a checkpoint from near that step. To "
        "train more steadily, halve learning_rate or raise buffer_size.",
    )


def check_no_progress(history: TrainingHistory) -> Finding | None:
    """The mean return is where it started, and well below that of the best episodes."""
    if _has_equal_returns(history) or _is_shortened(history, SHORTENED_SHARE):
        return None
    mean_return, max_return = history.returns.current, history.max_returns.values.max()
    if (
        has_return_improved(history)
        or max_return - mean_return <= SMALL_SHARE * history.return_range
    ):
        return None
    return Finding(
        "no progress",
        f"The mean reward has not improved: it stays near {mean_return:.3g}, and the best episode "
        f"earned {max_return:.3g}.",
        "Check that the agent observes what the reward depends on. If it needs to remember "
        "something, add memory to network_settings.",
    )


def has_return_improved(history: TrainingHistory) -> bool:
    returns = history.returns
    if not returns:
        return False
    min_gain = max(2 * returns.estimate_noise(), SMALL_SHARE**2 * history.return_range)
    return bool(returns.current - returns.values[0] > min_gain)


def _has_found_reward(history: TrainingHistory) -> bool:
    """Return whether an episode has earned more than 0, or more than those of the first sample."""
    steps, max_returns = history.max_returns
    first_step = history.returns.steps[0] if history.returns else steps[-1]
    initial = max_returns[steps <= first_step].max()
    return bool(max_returns.max() > min(initial + RETURN_TOLERANCE * abs(initial), 0))


def _has_equal_returns(history: TrainingHistory) -> bool:
    return history.return_range <= RETURN_TOLERANCE * np.abs(history.max_returns.values).max()


def _is_shortened(history: TrainingHistory, share: float) -> bool:
    lengths = history.lengths
    return bool(lengths) and lengths.current <= share * lengths.values.max()


def _stays_near_start(history: TrainingHistory) -> bool:
    total, recent = history.coverage, history.recent_coverage
    if total and recent and recent.current < SMALL_SHARE * total.values[-1]:
        return True
    return history.lengths.current <= MAX_TRIVIAL_LENGTH and _is_shortened(history, SMALL_SHARE / 2)
