"""`rcgvf doctor RUN`."""

import textwrap
from pathlib import Path

from mlagents_rcgvf.cli.report.runs import find_runs
from mlagents_rcgvf.diagnosis.findings import SuspectObservations
from mlagents_rcgvf.diagnosis.history import TrainingHistory
from mlagents_rcgvf.diagnosis.state import read_diagnosis_state
from mlagents_rcgvf.diagnosis.verdict import Status, diagnose_run
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.events import EVENT_FILE_PATTERN, read_log

LINE_WIDTH = 100


def print_diagnoses(root: Path) -> None:
    """`root` is a behavior's directory, a run, or a directory of runs."""
    directories = [root]
    if not any(root.glob(EVENT_FILE_PATTERN)):
        directories = [path for run in find_runs(root) for path in run.behavior_directories]
    print("\n\n".join(map(_describe_behavior, directories)))


def _describe_behavior(directory: Path) -> str:
    log = read_log(directory)
    history = TrainingHistory(log.scalars, log.trainer)
    notes = [f"{path.name} is corrupt, and was read up to the fault." for path in log.corrupt_files]
    suspects = SuspectObservations()
    try:
        if state := read_diagnosis_state(directory):
            suspects = state.suspects
    except UserError as error:
        notes.append(str(error))
    verdict = diagnose_run(history, suspects)
    if verdict.status is not Status.UNKNOWN and not history.reports_wins:
        notes.append(
            "The game reports no wins, so a goal that no episode has reached would go unnoticed. "
            "To report them, record 1 or 0 in a statistic named Game/Success as each episode ends."
        )
    if verdict.status is Status.STUCK and not history.coverage:
        notes.append("The checks of coverage and observations need a run with rc_gvf or rc_rnd.")
    lines = [str(directory), _wrap_text(str(verdict)), _wrap_text(_describe_progress(history))]
    for number, finding in enumerate(verdict.findings, 1):
        if finding.problem == verdict.explanation:
            lines.append(_wrap_text(finding.advice, f"{number}. "))
        else:
            lines += [_wrap_text(finding.problem, f"{number}. "), _wrap_text(finding.advice, "   ")]
    return "\n".join([*lines, *map(_wrap_text, notes)])


def _describe_progress(history: TrainingHistory) -> str:
    text = f"It has trained for {history.end_step:,} steps."
    if history.start_step:
        text += f" The verdict is on the {history.step_count:,} of its current lesson."
    if wins := history.win_rates:
        text += f" The win rate went from {wins.values[0]:.0%} to {wins.values[-1]:.0%}."
    if returns := history.returns:
        text += (
            f" The mean reward went from {returns.values[0]:.3g} to {returns.values[-1]:.3g}, and "
            f"the best episode earned {history.max_returns.values.max():.3g}."
        )
    if history.coverage:
        text += f" It has met {history.coverage.values[-1]:,.0f} distinct situations."
    return text


def _wrap_text(text: str, marker: str = "") -> str:
    return textwrap.fill(
        text,
        LINE_WIDTH,
        initial_indent=f"  {marker}",
        subsequent_indent=" " * (2 + len(marker)),
        break_long_words=False,
        break_on_hyphens=False,
    )
