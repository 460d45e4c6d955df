"""Renders episodes as a GIF: the scene, the agent's trail colored by bonus, and a bonus chart."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

MAX_BYTES = 1_000_000
WIDTH, MAX_HEIGHT, MARGIN, LINE_HEIGHT, CHART_HEIGHT = 400, 480, 8, 24, 56  # Pixels.
COLOR_LEVELS = 12
PALETTE_FRAMES = 12
BACKGROUND_COLOR, TEXT_COLOR, AXIS_COLOR, TRAIL_COLOR = "#ffffff", "#1d2127", "#d8dbe0", "#5b9bd5"
TARGET_DURATION_MS, MIN_FRAME_MS, MAX_FRAME_MS, LAST_FRAME_MS = 10_000, 60, 200, 1200


class EpisodeClip(NamedTuple):
    """One episode of one agent."""

    images: dict[int, np.ndarray]  # By step. Step 0 is always present.
    positions: np.ndarray  # [T, 2], before each step. Empty if the environment has none.
    rewards: np.ndarray  # [T]
    bonuses: np.ndarray | None  # [T]


def downscale_image(image: np.ndarray) -> np.ndarray:
    """Limit `image` to the GIF's size. Pixels are averaged, so that thin lines stay visible."""
    thumbnail = Image.fromarray(image)
    thumbnail.thumbnail((WIDTH, MAX_HEIGHT), Image.Resampling.BOX, None)
    return np.array(thumbnail)


def make_gif(clips: Sequence[EpisodeClip], signal_name: str) -> bytes:
    """Return a GIF file, from which frames are dropped until it is below MAX_BYTES."""
    bonuses = [clip.bonuses for clip in clips if clip.bonuses is not None]
    max_bonus = float(np.quantile(np.concatenate(bonuses).clip(0), 0.99) or 1) if bonuses else 1.0
    shapes = [image.shape for clip in clips for image in clip.images.values()]
    height = int(
        np.clip(max(rows * WIDTH // columns for rows, columns, _ in shapes), 1, MAX_HEIGHT)
    )
    episodes = []
    for episode_number, clip in enumerate(clips, 1):
        times = sorted({*clip.images, len(clip.rewards)})
        episodes.append(
            [_render_frame(clip, t, episode_number, signal_name, max_bonus, height) for t in times]
        )
    palette = _create_palette([f for e in episodes for f in e[:: -1 - len(e) // PALETTE_FRAMES]])
    while True:
        frames = [
            f.quantize(palette=palette, dither=Image.Dither.NONE) for e in episodes for f in e
        ]
        frame_ms = int(np.clip(TARGET_DURATION_MS / len(frames), MIN_FRAME_MS, MAX_FRAME_MS))
        durations = [
            ms for episode in episodes for ms in [frame_ms] * (len(episode) - 1) + [LAST_FRAME_MS]
        ]
        gif = io.BytesIO()
        frames[0].save(
            gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
        if gif.tell() < MAX_BYTES or len(frames) == len(episodes):
            return gif.getvalue()
        episodes = [episode[::-2][::-1] for episode in episodes]


def _create_palette(frames: list[Image.Image]) -> Image.Image:
    """Return one palette for all frames, so that the GIF stores only pixels that change."""
    stacked = Image.fromarray(np.concatenate([np.array(frame) for frame in frames]))
    return stacked.quantize(255, Image.Quantize.MAXCOVERAGE)


@cache
def load_font(size: int = 13) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


@cache
def _get_level_color(level: int) -> tuple[int, ...]:
    return tuple(
        map(int, matplotlib.colormaps["turbo"](0.15 + 0.75 * level / COLOR_LEVELS, bytes=True))
    )


def _render_frame(
    clip: EpisodeClip, t: int, episode_number: int, signal_name: str, max_bonus: float, height: int
) -> Image.Image:
    """Render the state after `t` steps. A final step without an image repeats the last image."""
    image_step = min(t, max(clip.images))
    image = Image.fromarray(clip.images[image_step])
    image = ImageOps.contain(image, (WIDTH, height), Image.Resampling.NEAREST)
    corner = (WIDTH - image.width) // 2, (height - image.height) // 2
    footer_height = LINE_HEIGHT if clip.bonuses is None else 2 * LINE_HEIGHT + CHART_HEIGHT + MARGIN
    frame = Image.new("RGB", (WIDTH, height + footer_height), BACKGROUND_COLOR)
    frame.paste(image, corner)
    draw = ImageDraw.Draw(frame)

    levels = np.zeros(t) if clip.bonuses is None else np.clip(clip.bonuses[:t] / max_bonus, 0, 1)
    colors = [
        TRAIL_COLOR if clip.bonuses is None else _get_level_color(round(x * COLOR_LEVELS))
        for x in levels
    ]
    if len(clip.positions):
        points = clip.positions[: image_step + 1] * image.size + corner
        _draw_trail(draw, points.tolist(), levels, colors)

    def draw_text_row(row: int, left: str, right: str) -> None:
        y = height + row * LINE_HEIGHT + LINE_HEIGHT // 2
        draw.text((MARGIN, y), left, TEXT_COLOR, load_font(), "lm")
        draw.text((WIDTH - MARGIN, y), right, TEXT_COLOR, load_font(), "rm")

    draw_text_row(0, f"Episode {episode_number}, step {t}", f"return {clip.rewards[:t].sum():.2f}")
    if clip.bonuses is not None:
        draw_text_row(1, f"{signal_name} bonus", f"{clip.bonuses[t - 1]:.2f}" if t else "")
        baseline = height + 2 * LINE_HEIGHT + CHART_HEIGHT
        edges = np.linspace(MARGIN, WIDTH - MARGIN, len(clip.rewards) + 1)
        draw.line((MARGIN, baseline, WIDTH - MARGIN, baseline), AXIS_COLOR)
        for left, right, level, color in zip(edges, edges[1:], levels, colors):
            draw.rectangle(
                (left, baseline - level * CHART_HEIGHT, max(left, right - 1), baseline), color
            )
    return frame


def _draw_trail(draw: ImageDraw.ImageDraw, points: list, levels: np.ndarray, colors: list) -> None:
    for start, end, color in zip(points, points[1:], colors):
        draw.line([*start, *end], color, 2)
    for step in np.argsort(levels[: len(points) - 1], kind="stable"):  # The largest on top.
        if levels[step]:
            (x, y), radius = points[step + 1], 1 + 3 * levels[step]
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), colors[step])
    x, y = points[-1]
    draw.ellipse((x - 16, y - 16, x + 16, y + 16), outline=BACKGROUND_COLOR, width=4)  # The agent.
    draw.ellipse((x - 15, y - 15, x + 15, y + 15), outline=TEXT_COLOR, width=2)
