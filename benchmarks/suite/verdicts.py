"""Measures the verdicts of `rcgvf doctor` against the recorded outcomes of kept suite runs.

./run python -m benchmarks.suite.verdicts RUNS_CSV DIR, where DIR was passed to --keep.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.suite.results import Row, get_run_paths, read_rows
from mlagents_rcgvf.diagnosis.findings import SuspectObservations
from mlagents_rcgvf.diagnosis.history import TrainingHistory
from mlagents_rcgvf.diagnosis.verdict import Status, diagnose_run
from mlagents_rcgvf.metrics.events import EVENT_FILE_PATTERN, Log, read_log
from mlagents_rcgvf.metrics.summaries import Scalars
from mlagents_rcgvf.metrics.tags import EXPLORER_SUCCESS, WIN_RATE

HEALTHY = (Status.SOLVED, Status.IMPROVING)
UNSOLVED = (Status.IMPROVING, Status.STUCK)


class RunVerdicts(NamedTuple):
    row: Row
    final: Status
    halfway: Status  # From the first half of the run's steps.
    return_only: Status  # As if the game reported no wins.
    has_won: bool  # In any episode of the actor or the explorer.

    def is_correct(self, status: Status) -> bool:
        return status is Status.SOLVED if self.row["solved"] else status in UNSOLVED


def diagnose_log(row: Row, log: Log) -> RunVerdicts:
    def get_status(summaries: Mapping[int, Scalars]) -> Status:
        return diagnose_run(TrainingHistory(summaries, log.trainer), SuspectObservations()).status

    summaries, win_tags = log.scalars, (WIN_RATE, EXPLORER_SUCCESS)
    without_wins = {
        step: {tag: value for tag, value in scalars.items() if tag not in win_tags}
        for step, scalars in summaries.items()
    }
    return RunVerdicts(
        row,
        get_status(summaries),
        get_status({step: x for step, x in summaries.items() if step <= int(row["steps"]) / 2}),
        get_status(without_wins),
        any(scalars.get(tag) for scalars in summaries.values() for tag in win_tags),
    )


def read_verdicts(csv_path: Path, root: Path) -> Iterator[RunVerdicts]:
    """Rows whose run was not kept are skipped."""
    for row in read_rows(csv_path):
        run = get_run_paths(root, row["variant"], row["task"], row["seed"])
        for directory in {path.parent for path in run.root.glob(f"*/{EVENT_FILE_PATTERN}")}:
            yield diagnose_log(row, read_log(directory))


def generate_report(runs: Sequence[RunVerdicts]) -> Iterator[str]:
    winless = [run for run in runs if not run.has_won]
    solved = [run for run in runs if run.row["solved"]]
    results = {
        "Correct verdicts": [run.is_correct(run.final) for run in runs],
        "Correct from the return alone": [run.is_correct(run.return_only) for run in runs],
        "Runs without a win called healthy": [run.final in HEALTHY for run in winless],
        "Solved runs called stuck halfway": [run.halfway is Status.STUCK for run in solved],
    }
    for label, flags in results.items():
        yield f"{label}: {sum(flags)} of {len(flags)}"
    for run in runs:
        if not run.is_correct(run.final):
            yield (
                "Incorrect: {variant} on {task}, seed {seed}: ".format(**run.row) + run.final.value
            )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.suite.verdicts", description=__doc__)
    parser.add_argument("csv_path", type=Path, metavar="RUNS_CSV")
    parser.add_argument("root", type=Path, metavar="DIR")
    args = parser.parse_args()
    if not args.csv_path.is_file():
        parser.error(f"{args.csv_path} does not exist.")
    if not (runs := list(read_verdicts(args.csv_path, args.root))):
        parser.error(f"{args.root} has none of the runs of {args.csv_path}.")
    print(*generate_report(runs), sep="\n")


if __name__ == "__main__":
    main()
