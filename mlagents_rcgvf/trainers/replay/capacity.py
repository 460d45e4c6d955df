"""The capacity of a behavior's replay buffer."""

import math

import psutil
from mlagents_envs.base_env import BehaviorSpec

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.rollouts.replay_buffer import SEGMENT_OVERHEAD_BYTES, ReplayBuffer
from mlagents_rcgvf.settings.trainers import ReplaySettings

DEFAULT_MAX_STEPS = 1_000_000
MEGABYTE = 2**20


def estimate_step_bytes(spec: BehaviorSpec, segment_length: int) -> float:
    """An image takes one byte per value, as a camera's does. Any other observation takes four."""
    shapes = [sensor.shape for sensor in spec.observation_specs]
    obs = sum(math.prod(shape) * (1 if len(shape) == 3 else 4) for shape in shapes)
    actions = spec.action_spec
    action = (
        4 * actions.continuous_size + 8 * actions.discrete_size + sum(actions.discrete_branches)
    )
    return obs + action + 12 + (obs + SEGMENT_OVERHEAD_BYTES) / segment_length


def create_buffer(
    behavior: str, s: ReplaySettings, spec: BehaviorSpec, segment_length: int
) -> ReplayBuffer:
    """Refuse settings whose steps would not fit in `buffer_megabytes`, or that in the machine."""
    step_megabytes = estimate_step_bytes(spec, segment_length) / MEGABYTE
    key = "buffer_size" if s.buffer_size else "buffer_init_steps"
    if (required := getattr(s, key) * step_megabytes) > s.buffer_megabytes:
        raise UserError(
            f"{behavior}: hyperparameters.{key} is {getattr(s, key):,} steps, which take "
            f"{required:,.0f} MB with these sensors, and buffer_megabytes is "
            f"{s.buffer_megabytes:,g}. Lower the first or raise the second."
        )
    max_steps = s.buffer_size or DEFAULT_MAX_STEPS
    installed = psutil.virtual_memory().total / MEGABYTE
    if min(max_steps * step_megabytes, s.buffer_megabytes) > installed:
        raise UserError(
            f"{behavior}: hyperparameters.buffer_megabytes is {s.buffer_megabytes:,g}, and this "
            f"machine has {installed:,.0f} MB of memory. Lower it."
        )
    return ReplayBuffer(max_steps, s.buffer_megabytes * MEGABYTE)
