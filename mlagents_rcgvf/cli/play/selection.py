"""`rcgvf select`."""

import math
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import attr
from mlagents.trainers.settings import RunOptions
from tabulate import tabulate

from mlagents_rcgvf.checkpoints.best_model import find_best_models
from mlagents_rcgvf.cli.play import scores
from mlagents_rcgvf.cli.play.episodes import Episode
from mlagents_rcgvf.cli.play.evaluation import evaluate, get_model_path
from mlagents_rcgvf.cli.play.run_options import load_run_options, resolve_seed
from rcgvf_envs import catalog
from rcgvf_envs.batched import SEEDS_PER_RUN

# Each batch takes one of the run's seeds, from the top. Training's workers use the lowest ones.
MAX_BATCHES = SEEDS_PER_RUN // 2


class Candidate(NamedTuple):
    model: Path
    deterministic: bool

    @property
    def mode(self) -> str:
        return "deterministic" if self.deterministic else "sampled"


Results = dict[Candidate, list[Episode]]  # Of one behavior.


def select(
    run: Path,
    *,
    episodes: int,
    episode_limit: int,
    seed: int | None,
    env: str | None,
    env_args: list[str] | None,
    num_areas: int | None,
) -> None:
    options = load_run_options("select", run, env, env_args, num_areas)
    seed = resolve_seed(seed, options.env_settings)
    results: dict[str, Results] = defaultdict(dict)
    for best, deterministic in product(_list_model_choices(run), (False, True)):
        model, mode = "best" if best else "last", "deterministic" if deterministic else "sampled"
        print(f"Playing the {model} model with {mode} actions.", file=sys.stderr)
        played = _evaluate_same_episodes(
            run, options, seed, episodes, episode_limit, deterministic, best
        )
        for behavior, behavior_episodes in played.items():
            candidate = Candidate(get_model_path(run, behavior, best), deterministic)
            results[behavior].setdefault(candidate, behavior_episodes)
    for behavior, behavior_results in results.items():
        print_results(behavior, behavior_results, episode_limit)
        if behavior in options.behaviors and options.behaviors[behavior].self_play:
            print("Under self-play the model faces itself, so these scores do not measure skill.")


def _list_model_choices(run: Path) -> list[bool]:
    """Return the values of `best` to evaluate. A run that was killed has only best models."""
    best_models = find_best_models(run)
    has_last_model = bool(set(run.glob("*.onnx")) - set(best_models))
    return [False] * has_last_model + [True] * bool(best_models)


def _evaluate_same_episodes(
    run: Path,
    options: RunOptions,
    seed: int,
    episode_count: int,
    step_limit: int,
    deterministic: bool,
    best: bool,
) -> dict[str, list[Episode]]:
    """Return each behavior's episodes, of all its teams.

    Only an agent's first episode is independent of the model. So a Python environment is created
    anew for each batch of first episodes. A Unity game takes its seed once, when it starts.
    """
    settings, batch_size = options.env_settings, episode_count
    if catalog.is_python_environment(settings.env_path):
        min_batch_size = math.ceil(episode_count / MAX_BATCHES)
        batch_size = max(catalog.agents_for(settings.num_areas), min_batch_size)
        options = attr.evolve(options, env_settings=attr.evolve(settings, num_areas=batch_size))
    episodes: dict[str, list[Episode]] = defaultdict(list)
    for index, start in enumerate(range(0, episode_count, batch_size)):
        size = min(batch_size, episode_count - start)
        samplers = evaluate(
            run, options, seed, size, step_limit, deterministic, best, batch_index=index
        )
        for name, sampler in samplers.items():
            if sampler.episodes:
                episodes[name.partition("?")[0]] += sampler.episodes
    return episodes


def print_results(behavior: str, results: Results, step_limit: int) -> None:
    """Print the scores, and the candidate with the highest win rate, or else return."""
    has_wins = any(map(scores.is_success_reported, results.values()))
    metrics = {"Return": (scores.estimate_return, ".3f")}
    if has_wins:
        metrics = {"Win rate": (scores.estimate_win_rate, ".1%"), **metrics}
    estimates = {
        candidate: [estimate(episodes) for estimate, _ in metrics.values()]
        for candidate, episodes in results.items()
    }
    formats = [number_format for _, number_format in metrics.values()]
    rows = [
        [candidate.model.name, candidate.mode, len(results[candidate])]
        + [_format_estimate(*pair) for pair in zip(row, formats)]
        for candidate, row in estimates.items()
    ]
    headers = ["Model", "Actions", "Episodes", *(f"{name} (95% interval)" for name in metrics)]
    print(f"\n{behavior}\n{tabulate(rows, headers, disable_numparse=True)}")
    for candidate, episodes in results.items():
        for sentence in scores.describe_incomplete_episodes(episodes, step_limit):
            print(f"{candidate.model.name}, {candidate.mode}: {sentence}")
    if not has_wins:
        print("The game reports no wins, so the return decides.")

    # The sort is stable, so a tie goes to the last model and to sampling, Unity's default.
    winner, *others = sorted(estimates, key=lambda c: [-x.mean for x in estimates[c]])
    setting = "tick" if winner.deterministic else "do not tick"
    print(f"Import {winner.model}, and {setting} Deterministic Inference.")
    if close := [c for c in others if _are_indistinguishable(estimates[winner], estimates[c])]:
        names = "; ".join(f"{candidate.model.name}, {candidate.mode}" for candidate in close)
        print(f"These may be just as good, since their intervals overlap with it: {names}.")


def _are_indistinguishable(first: list[scores.Estimate], second: list[scores.Estimate]) -> bool:
    """Compare the intervals of the metric that ranks `first` above `second`."""
    return next((a.low <= b.high for a, b in zip(first, second) if a.mean != b.mean), True)


def _format_estimate(estimate: scores.Estimate, number_format: str) -> str:
    return "{} ({} to {})".format(*(format(value, number_format) for value in estimate))
