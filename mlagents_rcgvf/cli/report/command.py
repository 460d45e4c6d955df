"""`rcgvf report`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from mlagents_rcgvf.cli.compare.progress import STOPPED, UNFINISHED
from mlagents_rcgvf.cli.report import plots, statistics, tables
from mlagents_rcgvf.cli.report.charts import select_charts
from mlagents_rcgvf.cli.report.runs import find_runs
from mlagents_rcgvf.cli.report.scores import Variant, rank_variants, score_run, uses_win_rate
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.metrics.events import read_log
from mlagents_rcgvf.metrics.tags import WIN_RATE
from mlagents_rcgvf.metrics.targets import Target


def report(directory: Path, target: Target | None) -> None:
    behaviors: dict[str, dict[str, Variant]] = defaultdict(dict)
    runs = find_runs(directory)
    for run in runs:
        for path in run.behavior_directories:
            variant = behaviors[path.name].setdefault(run.variant, Variant(run.variant, []))
            variant.scores.append(score_run(run, read_log(path), target))

    palette = plots.assign_colors(list(dict.fromkeys(run.variant for run in runs)))
    chart_ids = (f"chart{number}" for number in itertools.count())
    sections = [
        _create_section(directory, behavior, list(variants.values()), palette, target, chart_ids)
        for behavior, variants in sorted(behaviors.items())
    ]
    run_rows = [row for section in sections for row in section["runs"]]
    _write_file(directory / "report.csv", tables.format_csv(run_rows).encode())
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        title=directory.resolve().name,
        target=target,
        sections=sections,
        palette=palette,
        max_bands=plots.MAX_BANDS,
    )
    _write_file(directory / "report.html", page.encode())

    for section in sections:
        print(f"\n{section['behavior']}" + (f", target {target}" if target else ""))
        print(tables.format_console_table(section["summary"]), *section["notes"], sep="\n")
    print(f"\nWrote {directory / 'report.html'}, report.csv and the plots beside it.")


def _write_file(path: Path, data: bytes) -> None:
    write_atomically(path, lambda temporary: temporary.write_bytes(data))


def _create_section(
    directory: Path,
    behavior: str,
    variants: list[Variant],
    palette: dict[str, str],
    target: Target | None,
    chart_ids: Iterator[str],
) -> dict[str, Any]:
    variants = rank_variants(variants, target is not None)
    scores = [score for variant in variants for score in variant.scores]
    tags = {tag for score in scores for tag in score.curves}
    charts = []
    for chart in select_charts(tags):
        chart_id, lines = next(chart_ids), plots.create_lines(chart, variants, palette)
        chart_target = target if target and target.tag == chart.tag else None
        svg, png = plots.draw_chart(chart, lines, behavior, chart_target, chart_id)
        slug = re.sub(r"[^\w.]+", "-", chart.name.lower())
        _write_file(directory / f"{behavior}-{slug}.png", png)
        charts.append(chart._asdict() | {"svg": svg, "lines": lines, "target": chart_target})
    return {
        "behavior": behavior,
        "summary": tables.create_summary_rows(variants, target is not None),
        "notes": list(_generate_notes(variants, target)),
        "alpha": statistics.compute_alpha(len(variants)),
        "has_wins": WIN_RATE in tags,
        "uses_win_rate": uses_win_rate(variants),
        "charts": charts,
        "runs": [tables.create_run_row(behavior, score, target) for score in scores],
    }


def _generate_notes(variants: list[Variant], target: Target | None) -> Iterator[str]:
    scores = [score for variant in variants for score in variant.scores]
    for file in (file for score in scores for file in score.corrupt_files):
        yield f"{file} is truncated or corrupt. Its run is scored on the records before the fault."
    seed_count = min(len(variant.scores) for variant in variants)
    required_count = statistics.count_required_seeds(statistics.compute_alpha(len(variants)))
    if seed_count < required_count:
        yield (
            f"Too few seeds for a significance test: a variant has only {seed_count}, and each "
            f"needs at least {required_count}. The bands understate the uncertainty."
        )
    if unfinished_count := sum(score.run.status == UNFINISHED for score in scores):
        yield f"Unfinished runs: {unfinished_count} of {len(scores)}. Their steps so far count."
    if unscored := [score.run.name for score in scores if score.final_return is None]:
        yield (
            f"Too few episodes ended to score {', '.join(unscored)}. Such runs count as unsolved, "
            "and are missing from the final return."
        )
    if any(score.run.status == STOPPED for score in scores):
        yield "The final scores of a run that was stopped at its target are from its last sample."
    unreported = [score.run.name for score in scores if WIN_RATE not in score.curves]
    if target and target.is_win_rate and unreported:
        yield (
            f"No wins are reported in {', '.join(unreported)}, so {target} cannot be reached. "
            "Record a statistic whose name ends in /Success, or give a mean return as the target."
        )
    if target is None:
        example = "80%" if uses_win_rate(variants) else "RETURN"
        yield f"Add --target {example} for the steps and minutes that each variant needs."
