"""Decides which text matplotlib can render. It has no font discovery and no text shaping."""

import unicodedata
from functools import cache

from matplotlib import font_manager

# matplotlib's own, then those for Chinese, Japanese and Korean that Linux, Windows and macOS have.
FAMILIES = (
    "DejaVu Sans",
    *("Noto Sans CJK JP", "WenQuanYi Zen Hei"),
    *("Yu Gothic", "Microsoft YaHei", "Malgun Gothic"),
    *("Hiragino Sans", "Arial Unicode MS"),
)
SHAPED_BIDI_CLASSES = ("R", "AL", "NSM")  # Right-to-left letters and combining marks.


@cache
def get_installed_families() -> list[str]:
    return [name for name in FAMILIES if name in font_manager.get_font_names()]


def normalize_if_renderable(text: str) -> str | None:
    """Return `text` in NFC, or None if a glyph is missing or the text needs shaping."""
    text = unicodedata.normalize("NFC", text)
    is_renderable = all(
        ord(c) in _get_code_points() and unicodedata.bidirectional(c) not in SHAPED_BIDI_CLASSES
        for c in text
    )
    return text if is_renderable else None


@cache
def _get_code_points() -> set[int]:
    fonts = (
        font_manager.get_font(font_manager.findfont(name)) for name in get_installed_families()
    )
    return {code for font in fonts for code in font.get_charmap()}
