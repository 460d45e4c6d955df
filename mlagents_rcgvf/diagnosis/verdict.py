"""Decides whether a run is solved, still improving or stuck, and lists its findings."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from mlagents_rcgvf.diagnosis import causes
from mlagents_rcgvf.diagnosis.exploration import (
    check_coverage_stall,
    check_entropy_collapse,
    suggest_faster_learning,
)
from mlagents_rcgvf.diagnosis.findings import (
    MIN_STEPS,
    Finding,
    SuspectObservations,
    check_constant_sensors,
    check_constant_values,
    check_monotonic_values,
)
from mlagents_rcgvf.diagnosis.history import TrainingHistory
from mlagents_rcgvf.diagnosis.series import RECENT_COUNT, Series
from mlagents_rcgvf.metrics.targets import DEFAULT_HOLD_STEPS, DEFAULT_WIN_TARGET, is_at_least

# During training, causes are withheld until the first step count, or the second if coverage stalls.
WARNING_DELAY_STEPS, STALLED_WARNING_DELAY_STEPS = 500_000, 100_000
WIN_RATE_HYSTERESIS = 0.1  # A solved game stays solved until a sample is this far below the target.
MIN_WIN_RATE_GAIN = 0.02
MIN_RETURN_GAIN_SHARE = 0.05  # Of the range of the mean returns.
# An actor has this many steps, or half of the run if that is more, to learn an explorer's result.
EXPLORER_GRACE_STEPS = 50_000
MAX_STOP_STEP_SHARE = 0.75  # A later stop would not have saved enough to mention it.


class Status(Enum):
    SOLVED = "Solved"
    IMPROVING = "Still improving"
    STUCK = "Stuck"
    UNKNOWN = "No verdict"


class Verdict(NamedTuple):
    status: Status
    explanation: str
    findings: Sequence[Finding] = ()

    def __str__(self) -> str:
        return f"{self.status.value}. {self.explanation}"


def diagnose_run(
    history: TrainingHistory, suspects: SuspectObservations, is_running: bool = False
) -> Verdict:
    """Return the verdict, with causes listed before their symptoms.

    Coverage and entropy level off in a solved game too, and many games observe a flag that is
    seldom set. Those symptoms are therefore listed only for a run that is not learning its game.
    """
    verdict = _classify_run(history)
    findings = [*check_monotonic_values(suspects), check_constant_sensors(suspects)]
    if any(finding.kind == "lost skill" for finding in verdict.findings):
        findings += verdict.findings
    elif verdict.status is Status.STUCK:
        stall = check_coverage_stall(history)
        delay = STALLED_WARNING_DELAY_STEPS if stall else WARNING_DELAY_STEPS
        if history.step_count >= delay or not is_running:
            findings += verdict.findings
            findings += [check_entropy_collapse(history), stall, check_constant_values(suspects)]
    return verdict._replace(findings=[finding for finding in findings if finding])


def _classify_run(history: TrainingHistory) -> Verdict:
    if history.step_count < MIN_STEPS:
        return Verdict(Status.UNKNOWN, f"It is too early: a verdict takes {MIN_STEPS:,} steps.")
    if history.is_self_play:
        explanation = "Under self-play both sides learn, so watch Self-play/ELO instead."
        return Verdict(Status.UNKNOWN, explanation)
    if cause := causes.check_no_episodes(history) or causes.check_regression(history):
        return _create_stuck_verdict(cause)
    return _classify_by_wins(history) if history.reports_wins else _classify_by_return(history)


def _classify_by_wins(history: TrainingHistory) -> Verdict:
    win_rates = history.win_rates
    if (streak_start := _find_streak_start(win_rates)) is not None:
        if win_rates.steps[-1] >= streak_start + DEFAULT_HOLD_STEPS:
            return _describe_solved_run(history, streak_start)
        return Verdict(
            Status.IMPROVING,
            f"The win rate reached {DEFAULT_WIN_TARGET} at step {streak_start:,}, and is now "
            f"{win_rates.values[-1]:.0%}. Continue training, to see whether it holds.",
        )
    if win_rates.is_rising(MIN_WIN_RATE_GAIN) and win_rates.values[-1] > 0:
        explanation = f"The win rate has risen to {win_rates.values[-1]:.0%}. Continue training."
        return Verdict(Status.IMPROVING, explanation)
    no_wins = causes.check_no_wins(history)
    explorer = history.explorer_win_rates
    if explorer.values.any() and (not win_rates or win_rates.current < causes.SMALL_SHARE):
        first_win_step = int(explorer.steps[np.argmax(explorer.values > 0)])
        if _is_within_grace_period(history, first_win_step):
            return Verdict(
                Status.IMPROVING,
                f"The explorer first won near step {first_win_step:,}, and the exported actor has "
                "yet to learn that. Continue training.",
            )
    if not (no_wins or win_rates):
        return _create_unfair_sample_verdict()
    return _create_stuck_verdict(
        no_wins or causes.check_low_win_rate(history),
        causes.check_deliberate_endings(history) or causes.check_penalty_avoidance(history),
    )


def _find_streak_start(win_rates: Series) -> int | None:
    """Return the step since which the win rate has been at the target, if it still is."""
    target, start = DEFAULT_WIN_TARGET.value, None
    for step, win_rate in zip(win_rates.steps.tolist(), win_rates.values.tolist()):
        if is_at_least(win_rate, target):
            start = start or step
        elif win_rate < target - WIN_RATE_HYSTERESIS:
            start = None
    is_current = start and is_at_least(win_rates.values[-RECENT_COUNT:].max(), target)
    return start if is_current else None


def _describe_solved_run(history: TrainingHistory, streak_start: int) -> Verdict:
    win_rates = history.win_rates
    explanation = (
        f"It has won about {DEFAULT_WIN_TARGET} of its episodes or more since step "
        f"{streak_start:,}, and now wins {win_rates.current:.0%}."
    )
    plateau_step = win_rates.find_first_step(win_rates.current - MIN_WIN_RATE_GAIN)
    stop_step = max(plateau_step, streak_start + DEFAULT_HOLD_STEPS)
    if win_rates.is_rising(MIN_WIN_RATE_GAIN) and plateau_step > streak_start + DEFAULT_HOLD_STEPS:
        explanation += " The win rate is still rising, so more steps may help."
    elif _is_return_rising(history) and plateau_step < win_rates.steps[-1] - DEFAULT_HOLD_STEPS:
        explanation += " The mean reward is still rising, so more steps may help."
    else:
        explanation += _describe_stop_step(history, stop_step)
    return Verdict(Status.SOLVED, explanation)


def _classify_by_return(history: TrainingHistory) -> Verdict:
    returns, explorer = history.returns, history.explorer_max_returns
    cause = (
        causes.check_deliberate_endings(history)
        or causes.check_penalty_avoidance(history)
        or causes.check_no_reward(history)
        or causes.check_rare_reward(history)
    )
    if not cause and _is_return_rising(history):
        explanation = f"The mean reward has risen to {returns.values[-1]:.3g}. Continue training."
        return Verdict(Status.IMPROVING, explanation)
    actor_max = history.max_returns.values.max()
    if explorer and explorer.values.max() > actor_max + causes.SMALL_SHARE * max(
        history.return_range, abs(actor_max)
    ):
        record = explorer.values.max()
        problem = (
            f"The explorer has earned {record:.3g}, but the exported actor only {actor_max:.3g}."
        )
        if _is_within_grace_period(history, explorer.find_first_step(record)):
            return Verdict(Status.IMPROVING, f"{problem} Continue training.")
        cause = Finding("explorer only", problem, suggest_faster_learning(history))
    if not cause and len(returns.values) < 2:
        return _create_unfair_sample_verdict()
    if cause := cause or causes.check_no_progress(history):
        return _create_stuck_verdict(cause)
    plateau_step = returns.find_first_step(returns.current - _compute_min_return_gain(history))
    return Verdict(
        Status.SOLVED,
        f"Nothing is wrong as far as the rewards show: the mean has been near "
        f"{returns.current:.3g} since step {plateau_step:,}."
        + _describe_stop_step(history, plateau_step + DEFAULT_HOLD_STEPS)
        + " If a win pays more than that, the agent is stuck: report wins with a /Success "
        "statistic, so that this verdict can tell.",
    )


def _is_return_rising(history: TrainingHistory) -> bool:
    return bool(history.returns) and history.returns.is_rising(_compute_min_return_gain(history))


def _compute_min_return_gain(history: TrainingHistory) -> float:
    values = history.returns.values
    return float(
        max(MIN_RETURN_GAIN_SHARE * np.ptp(values), causes.RETURN_TOLERANCE * abs(values[-1]))
    )


def _is_within_grace_period(history: TrainingHistory, explorer_step: int) -> bool:
    return history.end_step - explorer_step <= max(EXPLORER_GRACE_STEPS, history.step_count / 2)


def _describe_stop_step(history: TrainingHistory, step: int) -> str:
    is_early = step - history.start_step <= MAX_STOP_STEP_SHARE * history.step_count
    return f" It could have stopped at step {step:,}." if is_early else ""


def _create_stuck_verdict(cause: Finding, detail: Finding | None = None) -> Verdict:
    return Verdict(Status.STUCK, cause.problem, [cause, detail] if detail else [cause])


def _create_unfair_sample_verdict() -> Verdict:
    return Verdict(Status.UNKNOWN, "Too few episodes have ended for a fair sample of them.")
