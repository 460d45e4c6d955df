"""The exception for invalid input, and a helper for its messages."""

import difflib
from collections.abc import Iterable
from typing import Any


class UserError(Exception):
    """Invalid input. The message names the cause and the fix, and is shown without a traceback."""


def find_closest_match(word: Any, candidates: Iterable[str]) -> str:
    """Return the candidate that is most similar to `word`, for a "Did you mean" suggestion."""
    return difflib.get_close_matches(str(word).lower(), list(candidates), n=1, cutoff=0)[0]
