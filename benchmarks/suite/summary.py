"""Summarizes the rows of runs.csv as a table for each half, and one ratio for each variant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import trim_mean

from benchmarks.suite.results import Row
from benchmarks.suite.tasks import TASKS
from mlagents_rcgvf.metrics.targets import is_at_least

DEFAULT_BASELINE = "fast_ppo"
RESAMPLE_COUNT = 2000
MIN_DETERMINISTIC_SHARE = 0.9

Steps = dict[str, np.ndarray]  # By task: the steps that each seed took, or the budget if unsolved.


def compute_relative_steps(variant: Steps, baseline: Steps) -> float:
    """Return the interquartile mean of each run's steps over the baseline's mean on its task."""
    ratios = [steps / baseline[task].mean() for task, steps in variant.items()]
    return float(trim_mean(np.concatenate(ratios), 0.25))


def compute_interval(variant: Steps, baseline: Steps) -> np.ndarray:
    """Return the 95% interval of `compute_relative_steps`, resampling seeds within each task."""
    rng = np.random.default_rng(0)

    def resample(runs: Steps) -> Steps:
        return {task: rng.choice(steps, len(steps)) for task, steps in runs.items()}

    estimates = [
        compute_relative_steps(resample(variant), resample(baseline)) for _ in range(RESAMPLE_COUNT)
    ]
    return np.percentile(estimates, [2.5, 97.5])


def generate_summary(
    rows: Sequence[Row], tasks: Sequence[str], baseline: str = DEFAULT_BASELINE
) -> Iterator[str]:
    """Yield lines of Markdown. A ratio needs two seeds of every task, for its interval."""
    rows = [row for row in rows if row["task"] in tasks]
    solved: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        solved[row["variant"]][row["task"]].append(float(row["solved"] or "inf"))
    steps = {
        variant: {task: np.minimum(runs[task], TASKS[task].steps) for task in tasks}
        for variant, runs in solved.items()
        if all(len(runs[task]) > 1 for task in tasks)
    }
    yield f"| Task of the {TASKS[tasks[0]].half} half | Budget | {' | '.join(solved)} |"
    yield "|---|---:|" + "---|" * len(solved)
    for task in tasks:
        cells = [", ".join(map(_format_thousands, sorted(runs[task]))) for runs in solved.values()]
        yield f"| `{task}` | {_format_thousands(TASKS[task].steps)} | {' | '.join(cells)} |"
    yield ""
    yield from _generate_model_table(rows, tasks)
    for variant in steps if baseline in steps else ():
        if variant != baseline:
            pair = steps[variant], steps[baseline]
            low, high = compute_interval(*pair)
            ratio = compute_relative_steps(*pair)
            yield f"{variant}: {ratio:.2f} ({low:.2f} to {high:.2f}) of {baseline}"


def _generate_model_table(rows: Sequence[Row], tasks: Sequence[str]) -> Iterator[str]:
    """Yield a table of the win rates of each solved run's final model."""
    wins: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["solved"] and row["sampled"]:
            sampled, deterministic = float(row["sampled"]), float(row["deterministic"])
            emphasis = "" if is_at_least(deterministic, MIN_DETERMINISTIC_SHARE * sampled) else "**"
            wins[row["variant"]][row["task"]].append(
                f"{sampled:.0%} / {emphasis}{deterministic:.0%}{emphasis}"
            )
    if not wins:
        return
    yield f"| Wins, sampled / deterministic | {' | '.join(wins)} |"
    yield "|---|" + "---|" * len(wins)
    for task in tasks:
        if any(cells := [", ".join(runs[task]) for runs in wins.values()]):
            yield f"| `{task}` | {' | '.join(cells)} |"
    yield ""
    yield f"Bold is under {MIN_DETERMINISTIC_SHARE:.0%} of the sampled wins."
    yield ""


def _format_thousands(steps: float) -> str:
    return f"{steps / 1000:.0f}k" if np.isfinite(steps) else "–"
