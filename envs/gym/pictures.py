"""What a Gymnasium environment's `render` returns, as a picture."""

import re
from pathlib import Path
from typing import Any

import numpy as np

CODE_OR_LETTER = re.compile(r"\x1b\[([\d;]*)[A-Za-z]|(.)", re.DOTALL)
FONT_SIZE, MARGIN = 28, 12  # Pixels.


def as_picture(rendered: Any) -> np.ndarray:
    """uint8 [height, width, 3]."""
    if isinstance(rendered, str):
        return _typeset(rendered.strip("\n").expandtabs())
    pixels = np.atleast_3d(rendered)
    if pixels.dtype.kind == "f" and pixels.max() <= 1:
        pixels = pixels * 255
    colours = pixels[..., :3].clip(0, 255).astype(np.uint8)
    return np.array(np.broadcast_to(colours, (*pixels.shape[:2], 3)))


def _typeset(text: str) -> np.ndarray:
    """Letters in any terminal colour are highlighted, since that often marks the agent."""
    # Imported here, because every worker of a training run imports this module.
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont

    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf")
    font = ImageFont.truetype(str(path), FONT_SIZE)
    cell = np.array([round(font.getlength("M")), sum(font.getmetrics())])
    letters, column, row, coloured = [], 0, 0, False
    for code, letter in CODE_OR_LETTER.findall(text):
        if not letter:
            coloured = bool(code.strip("0"))
        elif letter == "\n":
            column, row = 0, row + 1
        else:
            letters.append((MARGIN + cell * (column, row), letter, coloured))
            column += 1
    size = np.max([(0, 0), *(corner for corner, *_ in letters)], 0) + cell + MARGIN
    picture = Image.new("RGB", tuple(size), "white")
    pen = ImageDraw.Draw(picture)
    for corner, letter, coloured in letters:
        if coloured:
            pen.rectangle((*corner, *corner + cell - 1), "gold")
        pen.text(tuple(corner), letter, "black", font)
    return np.array(picture)
