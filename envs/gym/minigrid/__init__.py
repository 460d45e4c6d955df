"""MiniGrid tasks: the package's own rules and levels, with a compiled view."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # Or each worker prints a banner.

from rcgvf_envs.gym.minigrid.bridge import make
from rcgvf_envs.gym.minigrid.multiroom import register_tasks

__all__ = ["make"]

register_tasks()
