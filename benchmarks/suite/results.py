"""The rows of the suite's runs.csv, and the directories of the runs that it keeps."""

import csv
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.variants import encode_directory_name
from mlagents_rcgvf.errors import UserError

Key = tuple[str, str, int]  # The variant, the task and the seed.
Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def get_run_paths(root: Path, variant: str, task: str, seed: int | str) -> RunPaths:
    """`rcgvf report ROOT/TASK` compares the variants on one task."""
    return RunPaths(root / task / encode_directory_name(variant) / f"seed-{seed}")


def format_cell(value: object) -> str:
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def run_missing_jobs(
    run_job: Callable[[Key], Row],
    keys: Sequence[Key],
    columns: Sequence[str],
    path: Path,
    process_count: int | None,
) -> None:
    """Append a row to the CSV at `path` for each key that it lacks, as each job finishes."""
    header = ",".join(columns) + "\n"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header)
    elif not path.read_text("utf-8").startswith(header):
        raise UserError(f"{path} does not have the columns {header.strip()}. Use another --out.")
    finished = {(row["variant"], row["task"], int(row["seed"])) for row in read_rows(path)}
    keys = [key for key in keys if key not in finished]
    # Each run is a fork, so it does not repeat the imports.
    with multiprocessing.get_context("fork").Pool(process_count, maxtasksperchild=1) as pool:
        for number, row in enumerate(pool.imap_unordered(run_job, keys), 1):
            with path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, columns, lineterminator="\n").writerow(row)
            print(f"{number} of {len(keys)}:", *row.values(), file=sys.stderr)
