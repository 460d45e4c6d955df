"""Formats the report's tables."""

import csv
import io
import math
from collections.abc import Sequence

import numpy as np
from tabulate import tabulate

from mlagents_rcgvf.cli.report.scores import RunScore, Variant, compare_with_first
from mlagents_rcgvf.cli.report.statistics import compute_interval
from mlagents_rcgvf.metrics.targets import Target

Row = dict[str, str]
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
NAME_COLUMNS = ("variant", "run", "behavior")


def create_summary_rows(variants: Sequence[Variant], has_target: bool) -> list[Row]:
    has_wins = any(len(variant.get_values("final_win_rate")) for variant in variants)
    rows = []
    for variant, comparison in zip(variants, compare_with_first(variants, has_target)):
        row = {"Variant": variant.name, "Seeds": str(len(variant.scores))}
        if has_target:
            steps, minutes = map(variant.compute_median, ("steps_to_target", "minutes_to_target"))
            row |= {
                "Reached": f"{variant.reached_count} of {len(variant.scores)}",
                "Median steps": _format_number(steps, ",.0f") or "unsolved",
                "Median minutes": _format_number(minutes, ".2f") or "unsolved",
                "Held at end": str(sum(score.is_held_at_end for score in variant.scores)),
            }
        if has_wins:
            win_rates = variant.get_values("final_win_rate")
            row["Final win rate (95%)"] = _format_mean(win_rates, ".1%") or "not reported"
        returns = variant.get_values("final_return")
        row["Final return (95%)"] = _format_mean(returns, ".3f") or "too few episodes"
        rows.append(row | ({"Against the first": comparison} if comparison else {}))
    return rows


def create_run_row(behavior: str, score: RunScore, target: Target | None) -> Row:
    run = score.run
    row = {
        "variant": run.variant,
        "run": run.name,
        "behavior": behavior,
        "seed": "" if run.seed is None else str(run.seed),
        "status": run.status,
        "steps": str(score.steps),
        "minutes": _format_number(score.minutes, ".2f"),
        "final_return": _format_number(score.final_return, ".4g"),
    }
    target_cells = {
        "target": str(target),
        "reached": "yes" if math.isfinite(score.steps_to_target) else "no",
        "steps_to_target": _format_number(score.steps_to_target, ".0f"),
        "minutes_to_target": _format_number(score.minutes_to_target, ".2f"),
        "held_at_end": "yes" if score.is_held_at_end else "no",
    }
    row |= dict.fromkeys(target_cells, "") if target is None else target_cells
    return row | {
        "damaged_files": " ".join(file.name for file in score.corrupt_files),
        "final_win_rate": _format_number(score.final_win_rate, ".4g"),
    }


def format_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    for row in rows:
        writer.writerow(row | {column: _escape_formula(row[column]) for column in NAME_COLUMNS})
    return text.getvalue()


def format_console_table(rows: Sequence[Row]) -> str:
    return tabulate(rows, headers="keys", tablefmt="plain", disable_numparse=True)


def _escape_formula(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from evaluating a name as a formula."""
    return f"'{name}" if name.lstrip(" ").startswith(FORMULA_PREFIXES) else name


def _format_number(value: float | None, spec: str) -> str:
    return format(value, spec) if value is not None and math.isfinite(value) else ""


def _format_mean(values: np.ndarray, spec: str) -> str:
    """Format the mean of `values` with its 95% interval."""
    if len(values) == 0:
        return ""
    low, high = compute_interval(values)
    return f"{values.mean():{spec}}" + (f" ({low:{spec}} to {high:{spec}})" * (len(values) > 1))
