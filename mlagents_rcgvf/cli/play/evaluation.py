"""Plays a run's exported models in the run's environment."""

from collections.abc import Sequence
from pathlib import Path

from mlagents.trainers.settings import RunOptions

from mlagents_rcgvf.checkpoints.best_model import find_best_models, get_best_model_path
from mlagents_rcgvf.cli.play.environments import open_python_game, open_unity_game
from mlagents_rcgvf.cli.play.episodes import EpisodeSampler, Stats, sample_episodes
from mlagents_rcgvf.cli.play.explorer import load_explorer
from mlagents_rcgvf.cli.play.exported import ExportedPolicy
from mlagents_rcgvf.cli.play.recording import Recorder
from rcgvf_envs import catalog
from rcgvf_envs.adapter import MLAgentsEnv


def get_model_path(run: Path, behavior: str, best: bool) -> Path:
    """A behavior that has no best model, as under self-play, uses its last model."""
    path = get_best_model_path(run, behavior)
    return path if best and path in find_best_models(run) else run / f"{behavior}.onnx"


def evaluate(
    run: Path,
    options: RunOptions,
    seed: int,
    episode_count: int,
    step_limit: int,
    deterministic: bool,
    best: bool = False,
    recorders: Sequence[Recorder] = (),
    batch_index: int = 0,
    explorer: bool = False,
) -> dict[str, EpisodeSampler]:
    """Return the episodes of each behavior and team, each truncated after `step_limit` steps.

    Each `batch_index` gives other episodes of the same task in a Python environment.
    """
    stats: Stats = {}

    def report(tag: str, value: float) -> None:
        stats.setdefault(tag, []).append(value)

    def load_policy(name: str) -> ExportedPolicy | None:
        behavior, spec = name.partition("?")[0], game.behavior_specs[name]
        if explorer and (checkpoint := run / behavior / "checkpoint.pt").exists():
            network = options.behaviors[behavior].network_settings
            return load_explorer(checkpoint, network, spec, seed + batch_index, deterministic)
        model = get_model_path(run, behavior, best)
        if not model.exists():
            return None
        return ExportedPolicy(model, spec, seed + batch_index, deterministic)

    settings = options.env_settings
    agent_count = min(catalog.agents_for(settings.num_areas), episode_count)
    with (
        open_python_game(run, options, seed, report, agent_count, batch_index)
        if catalog.is_python_environment(settings.env_path)
        else open_unity_game(run, options, seed, report) as game
    ):
        if isinstance(game, MLAgentsEnv):
            for recorder in recorders:
                recorder.enable_rendering(game.env)
        return sample_episodes(game, load_policy, episode_count, step_limit, stats, recorders)
