"""`rcgvf play`."""

import sys
from pathlib import Path

import numpy as np
from mlagents.trainers.settings import RunOptions

from mlagents_rcgvf.checkpoints.best_model import find_best_models
from mlagents_rcgvf.checkpoints.selection import MIN_EPISODES
from mlagents_rcgvf.cli.play import scores
from mlagents_rcgvf.cli.play.bonus import load_bonus_model
from mlagents_rcgvf.cli.play.episodes import Episode
from mlagents_rcgvf.cli.play.evaluation import evaluate, get_model_path
from mlagents_rcgvf.cli.play.gif import EpisodeClip, make_gif
from mlagents_rcgvf.cli.play.path_map import create_map_clips
from mlagents_rcgvf.cli.play.recording import Recorder
from mlagents_rcgvf.cli.play.run_options import load_run_options, resolve_seed
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.settings.signals import SignalType


def play(
    run: Path,
    *,
    episodes: int,
    episode_limit: int,
    seed: int | None,
    best: bool,
    explorer: bool,
    deterministic: bool,
    gif: Path | None,
    no_gif: bool,
    env: str | None,
    env_args: list[str] | None,
    num_areas: int | None,
) -> None:
    options = load_run_options("play", run, env, env_args, num_areas)
    if best and explorer:
        raise UserError("--explorer plays the last checkpoint's explorer, so leave --best out.")
    if not explorer:
        _require_models(run, best)
    seed = resolve_seed(seed, options.env_settings)
    if gif and not gif.parent.is_dir():
        raise UserError(f"--gif names a directory that does not exist: {gif.parent}")

    recorders = [] if no_gif else [Recorder(), Recorder(_list_behaviors_with_bonus(options))]
    samples = evaluate(
        run,
        options,
        seed,
        episodes,
        episode_limit,
        deterministic,
        best,
        recorders,
        explorer=explorer,
    )
    for name, sample in samples.items():
        if sample.episodes:
            _print_scores(name.removesuffix("?team=0"), sample.episodes, episode_limit)
            if best:
                print(f"  model    {get_model_path(run, name.partition('?')[0], best).name}")
    if recorders:
        _write_gif(run, options, gif or run / "play.gif", *recorders)


def _require_models(run: Path, best: bool) -> None:
    best_models = find_best_models(run)
    if best and not best_models:
        raise UserError(
            f"{run} has no best model. A run keeps one once it has played {MIN_EPISODES} or more "
            "episodes of its current lesson, and none under self-play. Leave --best out."
        )
    if not best and set(run.glob("*.onnx")) == set(best_models):
        raise UserError(
            f"{run} has no last model until training ends. Add --best to play its best."
        )


def _print_scores(name: str, episodes: list[Episode], step_limit: int) -> None:
    returns = np.array([episode.total_reward for episode in episodes])
    win_rate = "{:.1%} (95% interval {:.1%} to {:.1%})".format(*scores.estimate_win_rate(episodes))
    print(f"{name}, {len(episodes)} episodes")
    if scores.is_success_reported(episodes):
        print(f"  success  {win_rate}")
    else:
        print(f"  success  not reported; episodes that ended on a positive reward: {win_rate}")
    spread = f"sd {returns.std():.3f}, from {returns.min():.3f} to {returns.max():.3f}"
    print(f"  return   {returns.mean():.3f} ({spread})")
    print(f"  steps    {np.mean([episode.step_count for episode in episodes]):.1f}")
    for sentence in scores.describe_incomplete_episodes(episodes, step_limit):
        print(f"  {sentence}")


def _list_behaviors_with_bonus(options: RunOptions) -> list[str]:
    return [
        name
        for name, trainer in options.behaviors.items()
        if any(isinstance(kind, SignalType) for kind in trainer.reward_signals)
    ]


def _write_gif(
    run: Path, options: RunOptions, gif: Path, image_recorder: Recorder, path_recorder: Recorder
) -> None:
    """Show the game's own images, or else the agent's path on the run's map."""
    recorder = image_recorder if image_recorder.episodes else path_recorder
    no_gif = f"No GIF: {image_recorder.failure_reason}"
    if not recorder.episodes:
        print(no_gif, "Only a run with rc_gvf or rc_rnd has a map to draw on.", file=sys.stderr)
        return
    behavior = recorder.behavior.partition("?")[0]
    bonus = load_bonus_model(run / behavior, options.behaviors[behavior], recorder.spec)
    if recorder is image_recorder:
        clips = [
            EpisodeClip(
                episode.images,
                np.array(episode.positions),
                np.array(episode.rewards),
                bonus.score_episode(episode) if bonus else None,
            )
            for episode in recorder.episodes
        ]
    else:
        try:
            clips = create_map_clips(run / behavior, recorder.spec, bonus, recorder.episodes)
        except UserError as error:
            print(no_gif, error, file=sys.stderr)
            return
    data = make_gif(clips, bonus.name if bonus else "")
    write_atomically(gif, lambda file: file.write_bytes(data))
    print(f"Wrote {gif} ({len(data) / 1000:.0f} kB)")
