"""Trains variants of a config on the suite: ./run python -m benchmarks.suite [VARIANT ...]

Each finished run is appended to the CSV immediately, and a run that the CSV has is not repeated.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.suite.results import (
    Key,
    Row,
    get_run_paths,
    read_rows,
    run_missing_jobs,
)
from benchmarks.suite.summary import DEFAULT_BASELINE, generate_summary
from benchmarks.suite.tasks import CASES_DIRECTORY, TASKS
from benchmarks.suite.training import COLUMNS, format_row, train_task
from benchmarks.suite.variants import VARIANTS, select_variants
from mlagents_rcgvf.cli.configs import Config
from mlagents_rcgvf.errors import UserError

ROOT = Path(__file__).resolve().parents[2]


def run_job(configs: dict[str, Config], keep_directory: Path | None, key: Key) -> Row:
    variant, task, seed = key
    with tempfile.TemporaryDirectory() as temporary:
        run = get_run_paths(keep_directory or Path(temporary), *key)
        outcome = train_task(TASKS[task], configs[variant], seed, run)
    return format_row(key, outcome)


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.suite", description=__doc__)
    add = parser.add_argument
    add("variants", nargs="*", help=f"from {', '.join(VARIANTS)}; by default the first two")
    add(
        "--variant",
        dest="custom_variants",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME CONFIG", "KEY=VALUE"),
        help="a trainer file with overrides as for 'rcgvf compare --set', or signals=A; repeatable",
    )
    add("--baseline", default=DEFAULT_BASELINE, help="the variant that steps are relative to")
    add("--half", choices=("tune", "report", "cases"), help="by default the first two")
    add("--tasks", nargs="+", choices=TASKS, default=TASKS, metavar="NAME")
    add("--seeds", type=int, default=3)
    add("--first-seed", type=int, default=100, help="tune on seeds below 100")
    add("--jobs", type=int, help="parallel runs; by default one for each core")
    add("--out", type=Path, default=ROOT / "benchmarks/results/suite/runs.csv")
    add("--keep", type=Path, metavar="DIR", help="keep each run in DIR/TASK/VARIANT/seed-N")
    return parser


def main() -> None:
    parser = create_parser()
    args = parser.parse_args()
    try:
        configs = select_variants(args.variants, args.custom_variants)
    except UserError as error:
        parser.error(str(error))
    halves = [args.half] if args.half else ["tune", "report"]
    tasks = [name for name, task in TASKS.items() if name in args.tasks and task.half in halves]
    if not tasks:
        parser.error(f"None of these tasks is in the {args.half} half.")

    seeds = range(args.first_seed, args.first_seed + args.seeds)
    keys = [(variant, task, seed) for seed in seeds for task in tasks for variant in configs]
    sys.path.append(str(CASES_DIRECTORY))
    try:
        run_missing_jobs(partial(run_job, configs, args.keep), keys, COLUMNS, args.out, args.jobs)
    except UserError as error:
        parser.error(str(error))
    for half in halves:
        if half_tasks := [name for name in tasks if TASKS[name].half == half]:
            print(*generate_summary(read_rows(args.out), half_tasks, args.baseline), sep="\n")


if __name__ == "__main__":
    main()
