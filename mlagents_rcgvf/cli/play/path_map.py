"""Draws an agent's path on the map of its run, for a game that has no image of its own."""

from pathlib import Path

import numpy as np
from mlagents_envs.base_env import BehaviorSpec
from PIL import Image, ImageDraw

from mlagents_rcgvf.cli.play import gif
from mlagents_rcgvf.cli.play.bonus import BonusModel
from mlagents_rcgvf.cli.play.recording import MAX_IMAGES, RecordedEpisode
from mlagents_rcgvf.diagnosis.coverage_tracker import CoverageTracker
from mlagents_rcgvf.diagnosis.state import read_diagnosis_state
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.signals.batch import create_batch

PADDING, POINT_RADIUS, LABEL_HEIGHT = 20, 3, 18  # Pixels.
PLOT_SIZE = gif.WIDTH - 2 * PADDING
IMAGE_SIZE = gif.WIDTH, gif.WIDTH + 2 * LABEL_HEIGHT + gif.MARGIN


def create_map_clips(
    behavior_directory: Path,
    spec: BehaviorSpec,
    bonus: BonusModel | None,
    episodes: list[RecordedEpisode],
) -> list[gif.EpisodeClip]:
    """Return a clip for each episode. Raises a UserError if the run has no map."""
    state = read_diagnosis_state(behavior_directory)
    if not (bonus and state and (map_state := state.trackers.get(bonus.name))):
        raise UserError("The run has no map to draw on, which takes about 4,000 steps of training.")
    model = bonus.signal.model
    projection = CoverageTracker(spec, model)
    try:
        projection.load_state_dict(map_state)
    except (KeyError, RuntimeError):  # Arrays are missing, or have other shapes.
        raise UserError("The run's map does not match these observations.") from None
    paths = [
        projection.project_observations(create_batch([episode.to_segment(1)], model))
        for episode in episodes
    ]
    points = np.concatenate([projection.get_visited_points(), *paths])
    bounds = np.stack([points.min(0), points.max(0)])
    visited_pixels = _to_pixels(projection.get_visited_points(), bounds)
    background = _render_background(visited_pixels, projection.get_axis_labels(), bounds)
    clips = []
    for episode, path in zip(episodes, paths):
        steps = np.linspace(0, len(episode.rewards), MAX_IMAGES).astype(int).tolist()
        positions = _to_pixels(path, bounds) / IMAGE_SIZE
        images, bonuses = dict.fromkeys(steps, background), bonus.score_episode(episode)
        clips.append(gif.EpisodeClip(images, positions, np.array(episode.rewards), bonuses))
    return clips


def _to_pixels(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Convert map coordinates to (right, down). `bounds` is [minimum and maximum, axes]."""
    extent = bounds[1] - bounds[0]
    centered = (points - bounds.mean(0)) / np.where(extent, extent, 1)
    return PADDING + (0.5 + centered * (1, -1)) * PLOT_SIZE


def _render_background(pixels: np.ndarray, labels: list[str], bounds: np.ndarray) -> np.ndarray:
    image = Image.new("RGB", IMAGE_SIZE, gif.BACKGROUND_COLOR)
    draw = ImageDraw.Draw(image)
    for pixel in pixels:
        draw.ellipse([*(pixel - POINT_RADIUS), *(pixel + POINT_RADIUS)], gif.AXIS_COLOR)
    draw.rectangle((0, 0, gif.WIDTH - 1, gif.WIDTH - 1), outline=gif.AXIS_COLOR)
    for row, (direction, label, (low, high)) in enumerate(zip(("Across", "Up"), labels, bounds.T)):
        text = f"{direction}: {label}, {low:.3g} to {high:.3g}"
        anchor = gif.MARGIN, gif.WIDTH + gif.MARGIN + row * LABEL_HEIGHT
        draw.text(anchor, text, gif.TEXT_COLOR, gif.load_font(11))
    return np.array(image)
